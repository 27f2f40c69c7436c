#include "prefix/generation.hpp"

#include <fmt/core.h>

#include "loader/elf.hpp"
#include "prefix/activation.hpp"

namespace gpuenv {
namespace {

std::map<std::string, std::string> written_files(const Generation& generation, const Lock& lock) {
  auto files = activation_scripts(lock, generation.prefix, generation.folder);
  files["gpuenv.lock"] = to_json(lock).pretty();
  return files;
}

class Builder {
 public:
  explicit Builder(fs::path root) : root_(std::move(root)) {}

  void add_file(const fs::path& from, const std::string& path, const std::string& soname) {
    clone_file(from, claim(path));
    if (!soname.empty()) libraries_.emplace_back(path, soname);
  }

  void add_system_file(const SystemFile& file) {
    if (!is_file(file.file) ||
        (!file.soname.empty() && read_elf(file.file).value_or(ElfFacts()).soname != file.soname)) {
      throw failure("system_file_changed",
                    fmt::format("the lock links to {}, which is missing or has changed", file.file),
                    {"plan again on this machine, with or without --reuse-system"});
    }
    const std::string path = file.folder / fs::path(file.file).filename();
    make_link(file.file, claim(path));
    if (!file.soname.empty()) libraries_.emplace_back(path, file.soname);
  }

  // Each library gets a link by its own DT_SONAME, and never by any other number. It also gets the
  // unversioned name, which NVRTC and CUPTI's users open.
  void link_libraries() {
    for (const auto& [path, soname] : libraries_) {
      for (const std::string& name : {soname, soname.substr(0, soname.find(".so")) + ".so"}) {
        const fs::path link = root_ / path.parent_path() / name;
        if (!name_taken(link)) make_link(path.filename(), link);
      }
    }
  }

  void link_layout(const Lock& lock) {
    for (const char* folder : {"lib", "bin", "include"}) make_folders(root_ / folder);
    make_link("lib", claim("lib64"));
    if (holds(lock, "cupti")) make_link("../../lib", claim("extras/CUPTI/lib64"));
    // nvcc's profile and CMake look here.
    for (const std::string folder : {"bin", "include", "lib", "nvvm", "stubs"}) {
      if (!holds(lock, "nvcc") || !is_folder(root_ / folder)) continue;
      make_link("../../" + folder, claim(fmt::format("targets/{}-linux/{}", lock.arch, folder)));
    }
  }

 private:
  // No path may lead through a link, since a system file's link points out of the generation.
  fs::path claim(const fs::path& path) {
    for (fs::path up = path; !up.empty(); up = up.parent_path()) {
      if (up == path ? name_taken(root_ / up) : !link_target(root_ / up).empty()) {
        throw bad_input("bad_lock", fmt::format("the lock places two files at {}", up.string()),
                        {"write the lock afresh with: gpuenv plan REQUIREMENT"});
      }
    }
    make_folders((root_ / path).parent_path());
    return root_ / path;
  }

  fs::path root_;
  std::vector<std::pair<fs::path, std::string>> libraries_;
};

}  // namespace

Lock lock_of(const Generation& generation) {
  const fs::path file = generation.folder / "gpuenv.lock";
  return read_lock(read_file(file), file);
}

void stage_generation(const fs::path& staged, const Generation& generation, const Lock& lock,
                      const Store& store) {
  Builder builder(staged);
  for (const Archive& archive : lock.archives) {
    for (const Part& part : archive.parts) {
      const fs::path entry = store.entry(archive, part);
      const auto contents = store.contents(archive, part);
      if (!contents) {
        throw failure("store_changed",
                      fmt::format("{} changed while it was in use", entry.string()),
                      {"run the command again"});
      }
      for (const Item& item : *contents)
        builder.add_file(entry / item.path, item.path, item.soname);
    }
  }
  for (const SystemFile& file : lock.system) builder.add_system_file(file);
  builder.link_libraries();
  builder.link_layout(lock);
  for (const auto& [name, text] : written_files(generation, lock))
    write_file(staged / name, text, 0444);
  write_inventory(staged, take_inventory(staged));
  flush_folders(staged);
}

Strings differences(const Generation& generation, const Lock& lock) {
  const auto inventory = read_inventory(generation.folder);
  if (!inventory) return {"its inventory is missing"};
  Strings found = drift(generation.folder, *inventory);
  if (!found.empty()) return found;
  const auto files = written_files(generation, lock);
  const auto differs = [&](const auto& file) {
    return try_read_file(generation.folder / file.first) != file.second;
  };
  if (differs(*files.find("gpuenv.lock"))) return {"the lock differs"};
  if (std::ranges::any_of(files, differs)) return {"its scripts are for another place or release"};
  for (const SystemFile& file : lock.system) {
    if (!is_file(file.file)) found.push_back(file.file + " is missing");
  }
  return found;
}

}  // namespace gpuenv
