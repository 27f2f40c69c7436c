#include "prefix/outposts.hpp"

#include <fmt/core.h>

#include "prefix/activation.hpp"
#include "shell/modulefile.hpp"
#include "sys/process.hpp"
#include "sys/sha256.hpp"
#include "sys/staging.hpp"

namespace gpuenv {
namespace {

constexpr std::string_view stamp_start = "Written by gpuenv for the prefix ";

std::string short_hash(const fs::path& path) { return sha256_of(path.string()).substr(0, 16); }

// A hash reads the same in every language.
std::string stamp_of(const fs::path& prefix) {
  return fmt::format("{}{}, and deleted with it.", stamp_start, short_hash(prefix));
}

// Returns whether the file changed. The record goes first, so that no outpost is ever unknown.
bool write_outpost(const fs::path& prefix, const fs::path& file, const std::string& text) {
  const fs::path record = outpost_records(prefix) / short_hash(file);
  make_folders(record.parent_path());
  if (!name_taken(record)) make_link(file, record);
  if (try_read_file(file) == text) return false;
  make_folders(file.parent_path());
  replace_file(file, text);
  return true;
}

std::string modulefile_text(const Generation& generation, const fs::path& file) {
  const Lock lock = lock_of(generation);
  const Module module{stamp_of(generation.prefix),
                      "GPU libraries for " + join(lock.requirements, " "),
                      edits_here(activation_of(lock, generation.prefix, generation.folder), {})};
  return file.extension() == ".lua" ? lua_modulefile(module) : tcl_modulefile(module);
}

}  // namespace

fs::path outpost_records(const fs::path& prefix) { return prefix / ".gpuenv/outposts"; }

void check_outpost(const fs::path& file) {
  if (is_folder(file) || !file.has_filename()) {
    throw bad_input("usage", fmt::format("{} is a folder", file.string()),
                    {"name the file itself, such as " + (file / "2.4.lua").string()});
  }
  if (name_taken(file) && !contains(try_read_file(file).value_or(""), stamp_start)) {
    throw failure("name_taken", fmt::format("{} exists, and gpuenv did not make it", file.string()),
                  {"move it away, or choose another name"});
  }
  check_writable_folder(file.parent_path());
}

std::vector<fs::path> outposts_of(const fs::path& prefix) {
  std::vector<fs::path> files;
  for (const std::string& name : list_folder(outpost_records(prefix))) {
    const fs::path file = link_target(outpost_records(prefix) / name);
    if (contains(try_read_file(file).value_or(""), stamp_of(prefix))) files.push_back(file);
  }
  std::ranges::sort(files);
  return files;
}

void write_modulefile(const Generation& generation, const fs::path& file) {
  (void)write_outpost(generation.prefix, file, modulefile_text(generation, file));
}

std::vector<fs::path> refresh_modulefiles(const Prefix& prefix) {
  std::vector<fs::path> files = outposts_of(prefix.folder());
  if (files.empty()) return files;
  const Fd turn = lock_file(prefix.folder() / ".gpuenv/lock");
  std::erase_if(files, [&](const fs::path& file) {
    return file.filename() == kernel_file_name ||
           !write_outpost(prefix.folder(), file, modulefile_text(prefix.require_current(), file));
  });
  return files;
}

fs::path kernel_file(const std::string& name, const Environment& environment) {
  if (name.starts_with('.') ||
      lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") !=
          std::string::npos) {
    throw bad_input("usage", fmt::format("'{}' cannot be a kernel's name", name),
                    {"use letters, digits, '.', '_' and '-', such as tf-2.4"});
  }
  fs::path data = value_of(environment, "JUPYTER_DATA_DIR");
  if (data.empty()) {
    data = xdg_folder(environment, "XDG_DATA_HOME", ".local/share");
    if (data.empty()) {
      throw bad_input("bad_setting", "HOME is not set, so there is no place for the kernel",
                      {"set HOME or JUPYTER_DATA_DIR"});
    }
    data.replace_filename("jupyter");
  }
  return fs::absolute(data) / "kernels" / lower(name) / kernel_file_name;
}

// The kernel starts through `activate`, so it follows the prefix and does not need gpuenv.
void write_kernel(const fs::path& prefix, const fs::path& python, const fs::path& file) {
  const Strings command{"/bin/sh",
                        "-c",
                        R"(. "$0" && exec "$@")",
                        prefix / "activate",
                        python,
                        "-m",
                        "ipykernel_launcher",
                        "-f",
                        "{connection_file}"};
  const JsonOut json =
      JsonOut::object({{"argv", command},
                       {"display_name", file.parent_path().filename().string()},
                       {"language", "python"},
                       {"metadata", JsonOut::object({{"gpuenv", stamp_of(prefix)}})}});
  (void)write_outpost(prefix, file, json.pretty());
}

}  // namespace gpuenv
