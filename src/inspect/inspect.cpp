#include "inspect/inspect.hpp"

#include <fmt/core.h>

#include "inspect/files.hpp"
#include "inspect/rules.hpp"
#include "inspect/wheel.hpp"
#include "loader/extent.hpp"
#include "sys/cores.hpp"

namespace gpuenv {
namespace {

void add_listed(Listing& listing, std::string_view text, char end_of_path, const fs::path& base) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    // RECORD is CSV, in which a path with a comma is quoted.
    const std::string_view path = line.starts_with('"')
                                      ? line.substr(1, line.rfind('"') - 1)
                                      : trim(line.substr(0, line.find(end_of_path)));
    if (base.empty() && !may_be_elf(path) && !is_record(path)) continue;
    const std::string normal = (base / path).lexically_normal();
    if (may_be_elf(normal) || is_record(normal)) listing.paths.push_back(normal);
  }
}

void add_tree(Listing& listing, const std::string& folder) {
  if (!is_folder(listing.root / folder)) return;
  for (const std::string& path : list_tree(real_path(listing.root / folder)))
    listing.paths.push_back(fs::path(folder) / path);
  for (const PackageRule& rule : inspect_rules().packages) {
    if (rule.record.starts_with(folder + "/")) listing.paths.push_back(rule.record);
  }
}

Listing listing_of(const Distribution& distribution) {
  const fs::path& metadata = distribution.metadata;
  Listing listing{{Subject::Kind::distribution, metadata, distribution.name, distribution.version},
                  metadata.parent_path()};
  listing.subject.add_metadata(try_read_file(metadata / "METADATA").value_or(""));
  if (const auto record = try_read_file(metadata / "RECORD")) {
    add_listed(listing, *record, ',', "");
  } else if (const auto files = try_read_file(metadata / "installed-files.txt")) {
    add_listed(listing, *files, '\n', metadata.filename());
  } else {
    // conda's and Debian's packages may list only their top folders, or nothing.
    for (const std::string& folder :
         words(try_read_file(metadata / "top_level.txt")
                   .value_or(replace_all(distribution.name, "-", "_")))) {
      if (is_variable_name(folder)) add_tree(listing, folder);
    }
  }
  return listing;
}

bool concerns_gpus(const Subject& subject) {
  return has(subject.unreadable, true, &Unreadable::damaged) ||
         std::ranges::any_of(subject.libraries, [](const Library& library) {
           return library.vendor || !library.toolkit.empty() || !library.binding.framework.empty();
         });
}

bool is_environment(const fs::path& folder) {
  return is_file(folder / "pyvenv.cfg") || name_taken(folder / "bin/python") ||
         name_taken(folder / "bin/python3");
}

bool is_interpreter(const fs::path& file) {
  const std::string name = file.filename();
  return name.starts_with("python") &&
         name.find_first_not_of("0123456789.t", 6) == std::string::npos;
}

std::vector<Subject> inspect_folder(const fs::path& folder, const Environment& environment) {
  if (is_environment(folder)) return inspect_python(read_python(fs::absolute(folder), environment));
  const fs::path root = real_path(folder);
  const PythonEnvironment site = read_site_folder(root);
  if (site.distributions.size() > 1 || root.filename().string().ends_with("-packages"))
    return inspect_python(site);
  Subject subject{Subject::Kind::folder, folder, root.filename()};
  for (const Distribution& distribution : site.distributions) {
    subject.name = distribution.name;
    subject.version = distribution.version;
  }
  std::vector<Subject> subjects = read_listings({{subject, root, list_tree(root)}}, {});
  for (const std::string& name : list_folder(root)) {
    if (name.ends_with(".whl"))
      subjects.front().unreadable.push_back({name, "a wheel is read only if it is named itself"});
  }
  return subjects;
}

Subject inspect_file(const fs::path& path) {
  const File file = File::open(path);
  const Input input = input_of(file);
  const std::string start = copy_of(input, {0, 4});
  Subject subject{Subject::Kind::file, path, path.filename()};
  if (start.starts_with("PK") || path.extension() == ".whl") {
    subject = read_wheel(input, path.filename(), usable_cores());
    subject.path = path;
    return subject;
  }
  const fs::path real = real_path(path);
  subject = read_listings({{subject, real.parent_path(), {real.filename()}}}, {}).front();
  if (subject.libraries.empty()) {
    const bool damaged = has(subject.unreadable, true, &Unreadable::damaged);
    throw bad_input("bad_binary",
                    subject.unreadable.empty() ? "it is neither an ELF file nor a wheel"
                                               : subject.unreadable.front().reason,
                    {damaged ? "copy, download or build it again"
                             : "name a 64-bit Linux program or library, a wheel, a folder or a "
                               "Python environment"});
  }
  return subject;
}

}  // namespace

std::vector<Subject> inspect_path(const fs::path& path, const Environment& environment) {
  if (is_folder(path)) return inspect_folder(path, environment);
  if (!is_file(path)) {
    throw bad_input("unreadable_input",
                    fmt::format("cannot read {}: {}", path.string(),
                                real_path(path).empty() ? "there is no such file"
                                                        : "it is neither a file nor a folder"),
                    {"name an ELF file, a wheel, a folder or a Python environment"});
  }
  // A launcher script would have to be run to find its interpreter.
  if (is_interpreter(path) && read_library_at(path, "").library)
    return inspect_python(read_python(fs::absolute(path), environment));
  try {
    return {inspect_file(path)};
  } catch (const Error& error) {
    if (error.exit() != Exit::bad_input)
      throw bad_input("unreadable_input", error.what(), {"check the file's permissions"});
    throw error.within("cannot read " + path.string());
  }
}

std::vector<Subject> inspect_python(const PythonEnvironment& python) {
  std::vector<Listing> listings;
  listings.reserve(python.distributions.size());
  for (const Distribution& distribution : python.distributions)
    listings.push_back(listing_of(distribution));
  std::vector<Subject> subjects = read_listings(std::move(listings), python.site_folders);
  std::erase_if(subjects, [](const Subject& subject) { return !concerns_gpus(subject); });
  return subjects;
}

}  // namespace gpuenv
