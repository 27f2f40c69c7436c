#include "archive/unpack.hpp"

#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include <array>
#include <map>
#include <set>

#include "archive/reader.hpp"
#include "loader/elf.hpp"

namespace gpuenv {
namespace {

constexpr std::uint64_t max_unstated_size = std::uint64_t{16} << 30U;

Error mismatch(const std::string& message) {
  return failure("bad_archive", message,
                 {"the lock or its manifest does not describe this archive"});
}

class Unpacker {
 public:
  explicit Unpacker(const std::vector<PartTarget>& targets) : targets_(targets) {}

  void take(const Member& member) {
    for (const PartTarget& target : targets_) {
      for (const Placement& placement : target.part->place) {
        const auto path = placed_path(placement, member.path);
        if (!path) continue;
        used_.insert(&placement);
        place(member, *target.part, target.folder / *path);
        break;
      }
    }
  }

  void check_complete() const {
    for (const PartTarget& target : targets_) {
      for (const Placement& placement : target.part->place) {
        if (!used_.contains(&placement))
          throw mismatch(fmt::format("it holds no file {}", placement.from));
      }
    }
  }

 private:
  void place(const Member& member, const Part& part, const fs::path& to) {
    if (name_taken(to))
      throw mismatch(fmt::format("two members would become {}", to.filename().string()));
    make_folders(to.parent_path());
    const auto earlier = written_.find(member.same_as.empty() ? member.path : member.same_as);
    if (earlier != written_.end()) return clone_file(earlier->second, to);
    if (!member.same_as.empty()) {
      throw mismatch(
          fmt::format("{} is a link to {}, which is not placed", member.path, member.same_as));
    }
    // Wheels often lose the executable bit.
    const bool program = member.executable || to.parent_path().filename() == "bin";
    File file = File::create(to, program ? 0755 : 0644);
    for (std::string_view bytes = member.read(); !bytes.empty(); bytes = member.read()) {
      const std::uint64_t limit = part.size > 0 ? part.size : max_unstated_size;
      if ((sizes_[&part] += bytes.size()) > limit) {
        throw mismatch(
            fmt::format("{} unpacks to more than the stated {} bytes", part.component, limit));
      }
      file.write(bytes);
    }
    if (!part.rpath.empty() && !overwrite_rpath(to, part.rpath)) {
      throw mismatch(fmt::format("{} has no room for the RPATH {}", member.path, part.rpath));
    }
    file.flush();
    fs::permissions(to, fs::perms::owner_write | fs::perms::group_write, fs::perm_options::remove);
    const std::array<timespec, 2> times{timespec{0, UTIME_OMIT}, timespec{unpacked_time, 0}};
    if (::futimens(file.fd(), times.data()) != 0)
      throw os_failure(errno, "set the time of " + to.string());
    written_[member.path] = to;
  }

  const std::vector<PartTarget>& targets_;
  std::set<const Placement*> used_;
  std::map<const Part*, std::uint64_t> sizes_;
  std::map<std::string, fs::path> written_;
};

}  // namespace

std::optional<std::string> placed_path(const Placement& placement, const std::string& member) {
  const bool tree = placement.from.ends_with('/');
  size_t rest = member.rfind('/') + 1;
  if (tree) {
    rest = 0;
    for (auto depth = std::ranges::count(placement.from, '/'); depth > 0; --depth) {
      rest = member.find('/', rest) + 1;
      if (rest == 0) return std::nullopt;
    }
  }
  const std::string head = tree ? member.substr(0, rest) : member;
  if (::fnmatch(placement.from.c_str(), head.c_str(), FNM_PATHNAME) != 0) return std::nullopt;
  return placement.to + "/" + member.substr(rest);
}

void unpack(const fs::path& file, const std::string& name, const std::vector<PartTarget>& targets,
            const std::function<void(std::uint64_t)>& on_bytes) {
  Unpacker unpacker(targets);
  read_members(
      file, name, [&](const Member& member) { unpacker.take(member); }, on_bytes);
  unpacker.check_complete();
}

}  // namespace gpuenv
