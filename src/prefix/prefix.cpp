#include "prefix/prefix.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "prefix/activation.hpp"
#include "prefix/environment.hpp"
#include "prefix/library_names.hpp"
#include "prefix/repair.hpp"
#include "sys/interrupt.hpp"
#include "sys/staging.hpp"

namespace gpuenv {
namespace {

constexpr std::string_view generations_folder = ".gpuenv/generations/";

Strings stable_names(bool with_environment) {
  Strings names{"activate", "activate.fish", "activate.csh", "gpuenv.lock"};
  if (with_environment)
    names.insert(names.end(), environment_names().begin(), environment_names().end());
  return names;
}

Strings stable_names(const std::optional<Generation>& generation) {
  return stable_names(generation && environment_of(*generation));
}

std::string stable_target(const std::string& name) {
  return has(environment_names(), name) ? fmt::format("gpu/{}/{}", environment_link, name)
                                        : "gpu/" + name;
}

std::optional<std::uint64_t> number_in(const std::string& link) {
  if (!link.starts_with(generations_folder)) return std::nullopt;
  return parse_unsigned(link.substr(generations_folder.size()));
}

Strings describe(const std::vector<Drift>& drifted) {
  Strings found;
  for (const Drift& item : drifted)
    found.push_back(
        fmt::format("{} {} {}", item.path, item.kind == "missing" ? "is" : "was", item.kind));
  return found;
}

}  // namespace

Generation generation_in(const fs::path& prefix, std::uint64_t number) {
  return {prefix, prefix / generations_folder / std::to_string(number), number};
}

std::map<std::string, std::string> prefix_links(const Generation& current) {
  std::map<std::string, std::string> links{
      {"gpu", current.folder.lexically_relative(current.prefix)}};
  for (const std::string& name : stable_names(current)) links[name] = stable_target(name);
  return links;
}

Prefix::Prefix(const fs::path& folder) {
  // Links are resolved, so that every spelling of one folder gives the same scripts.
  std::error_code error;
  folder_ = fs::weakly_canonical(fs::absolute(folder), error);
  if (error) throw os_failure(error.value(), "use the prefix " + folder.string());
  if (!folder_.has_filename()) folder_ = folder_.parent_path();
  check_activatable(folder_);
}

Generation Prefix::generation(std::uint64_t number) const { return generation_in(folder_, number); }

std::optional<Generation> Prefix::current() const {
  const auto number = number_in(link_target(folder_ / "gpu"));
  if (!number || !is_folder(generation(*number).folder)) return std::nullopt;
  return generation(*number);
}

Generation Prefix::require_current() const {
  if (auto found = current()) return *found;
  throw bad_input("not_a_prefix",
                  fmt::format("gpuenv has installed nothing in {}", folder_.string()),
                  {fmt::format("install with: gpuenv apply REQUIREMENT --prefix {}",
                               shell_word(folder_.string()))});
}

void Prefix::check_names() const {
  const auto refuse = [&](const std::string& name) {
    throw failure(
        "name_taken",
        fmt::format("{} exists, and gpuenv did not make it", (folder_ / name).string()),
        {name == "gpuenv.lock" ? "move that lock out of the prefix, and name it with --lock"
                               : "move it away, or choose another --prefix"});
  };
  if (name_taken(folder_ / "gpu") && !number_in(link_target(folder_ / "gpu"))) refuse("gpu");
  if (name_taken(folder_ / ".gpuenv") && !is_folder(folder_ / ".gpuenv")) refuse(".gpuenv");
  if (current()) return;
  for (const fs::path& file : replaced_links()) refuse(file.filename());
}

void Prefix::check_environment_names() const {
  if (const auto now = current(); now && environment_of(*now)) return;
  for (const std::string& name : environment_names()) {
    if (!name_taken(folder_ / name) || link_target(folder_ / name) == stable_target(name)) continue;
    throw failure(
        "name_taken",
        is_python_environment(folder_)
            ? fmt::format("{} is a Python environment that gpuenv sync did not make, and it was "
                          "left as it is",
                          folder_.string())
            : fmt::format("{} exists, and gpuenv did not make it", (folder_ / name).string()),
        {"move it away: " + shell_line({"mv", folder_, backup_name(folder_)}),
         "or choose another --prefix",
         "or give it only the GPU libraries that it needs: " +
             shell_line({"gpuenv", "apply", "--python", folder_, "--prefix", folder_})});
  }
}

bool Prefix::is_own_name(const fs::path& file) const {
  std::error_code ignored;
  const fs::path place = fs::weakly_canonical(file.parent_path(), ignored) / file.filename();
  const auto holds_it = [&](const std::string& name) { return lies_within(place, folder_ / name); };
  const auto in_generation = [](const fs::path& path) {
    return contains(path.string(), generations_folder);
  };
  return holds_it("gpu") || holds_it(".gpuenv") ||
         std::ranges::any_of(stable_names(current()), holds_it) || in_generation(place) ||
         in_generation(real_path(file)) || (!is_folder(place) && lies_within(folder_, place));
}

void Prefix::check_writable() const {
  const fs::path ancestor = existing_ancestor(folder_);
  if (!is_folder(ancestor)) {
    throw bad_input("bad_prefix", fmt::format("{} is not a folder", ancestor.string()),
                    {"choose another --prefix"});
  }
  check_writable_folder(ancestor);
}

std::vector<Generation> Prefix::generations() const {
  std::vector<Generation> all;
  for (const std::string& name : list_folder(folder_ / generations_folder)) {
    const auto number = parse_unsigned(name);
    if (number && std::to_string(*number) == name) all.push_back(generation(*number));
  }
  std::ranges::sort(all, {}, &Generation::number);
  return all;
}

std::vector<fs::path> Prefix::own_links() const {
  std::vector<fs::path> links;
  if (number_in(link_target(folder_ / "gpu"))) links.push_back(folder_ / "gpu");
  for (const std::string& name : stable_names(true)) {
    if (link_target(folder_ / name) == stable_target(name)) links.push_back(folder_ / name);
  }
  return links;
}

std::vector<Drift> Prefix::drift() const {
  std::vector<Drift> found = drift_of(require_current());
  for (const std::string& name : stable_names(current())) {
    if (link_target(folder_ / name) != stable_target(name))
      found.push_back({folder_ / name, name_taken(folder_ / name) ? "changed" : "missing"});
  }
  return found;
}

std::vector<fs::path> Prefix::replaced_links() const {
  std::vector<fs::path> files;
  for (const std::string& name : stable_names(current())) {
    if (name_taken(folder_ / name) && link_target(folder_ / name) != stable_target(name))
      files.push_back(folder_ / name);
  }
  return files;
}

Strings Prefix::describe_drift() const { return describe(drift()); }

Strings Prefix::differences(const Lock& lock, const std::vector<Drift>& drifted) const {
  const auto now = current();
  if (!now) return {"nothing is installed"};
  Strings found = describe(drifted);
  if (try_read_file(now->folder / "gpuenv.lock") != to_json(lock).pretty())
    found.emplace_back("the lock differs");
  // The first release's scripts did not look for one.
  if (is_python_environment(folder_) &&
      !contains(try_read_file(now->folder / "activate").value_or(""), venv_marker))
    found.emplace_back("its scripts do not activate the Python environment");
  if (found.empty() && !missing_release_names(now->folder, lock).empty())
    found.emplace_back("cuDNN's parts lack some of the names by which cuDNN opens them");
  return found;
}

Generation Prefix::add_generation(const Lock& lock, const Store& store,
                                  std::optional<std::uint64_t> environment,
                                  const Proof& prove) const {
  for (;;) {
    make_folders(folder_ / generations_folder);
    const std::vector<Generation> earlier = generations();
    Generation next = generation(earlier.empty() ? 1 : earlier.back().number + 1);
    const Staging staging(folder_ / ".gpuenv");
    const fs::path staged = staging.path() / "generation";
    stage_generation(staged, next, lock, store, current(), environment);
    prove(staged);
    throw_if_interrupted();
    if (::rename(staged.c_str(), next.folder.c_str()) == 0) return next;
    // Where locks do not work, another process may have taken the number.
    if (errno != ENOTEMPTY && errno != EEXIST)
      throw os_failure(errno, "put in place " + next.folder.string());
  }
}

// All that the link will lead through is on the disk before the link is.
void Prefix::switch_to(const Generation& generation) const {
  std::vector<fs::path> made;
  try {
    // On a first install these links dangle until the switch, which brings all to life at once.
    for (const std::string& name : stable_names(generation)) {
      if (name_taken(folder_ / name)) continue;
      if (::symlink(stable_target(name).c_str(), (folder_ / name).c_str()) == 0) {
        made.push_back(folder_ / name);
      } else if (errno != EEXIST) {
        throw os_failure(errno, "create the link " + (folder_ / name).string());
      }
    }
    const Staging staging(folder_ / ".gpuenv");
    make_link(generation.folder.lexically_relative(folder_), staging.path() / "gpu");
    flush_folder(folder_ / generations_folder);
    flush_folder(folder_ / ".gpuenv");
    flush_folder(folder_);
    rename_path(staging.path() / "gpu", folder_ / "gpu");
  } catch (const Error&) {
    for (const fs::path& link : made) ::unlink(link.c_str());
    throw;
  }
  for (const std::string& name : environment_of(generation) ? Strings() : environment_names()) {
    if (link_target(folder_ / name) == stable_target(name)) ::unlink((folder_ / name).c_str());
  }
  // The switch has happened, so a failure here is not the command's: a power cut would only undo
  // it.
  try {
    flush_folder(folder_);
  } catch (const Error&) {
    ::sync();
  }
}

Generation Prefix::rollback_target(std::optional<std::uint64_t> number) const {
  const Generation now = require_current();
  const auto wanted = number ? number : predecessor_of(now);
  if (!wanted || !is_folder(generation(*wanted).folder) || is_remnant(generation(*wanted))) {
    throw failure("no_generation",
                  wanted ? fmt::format("there is no generation {}", *wanted)
                         : fmt::format("generation {} has no predecessor", now.number),
                  {"gpuenv status lists the generations"});
  }
  Generation target = generation(*wanted);
  if (const auto python = environment_of(target);
      python && !is_file(environment_folder(folder_, *python) / "pyvenv.cfg")) {
    throw failure("drift", fmt::format("generation {} has lost its Python environment", *wanted),
                  {"gpuenv status lists the generations"});
  }
  if (environment_of(target)) check_environment_names();
  if (const auto found = drift_of(target); !found.empty()) {
    throw failure("drift",
                  fmt::format("generation {} has drifted: {} ({})", *wanted, found.front().path,
                              found.front().kind),
                  {"make it anew with: " + repair_command(target)});
  }
  return target;
}

}  // namespace gpuenv
