#include "inspect/files.hpp"

#include <fmt/core.h>

#include <set>

#include "inspect/rules.hpp"
#include "loader/extent.hpp"
#include "sys/cores.hpp"
#include "sys/parallel.hpp"

namespace gpuenv {
namespace {

constexpr unsigned most_threads = 8;
constexpr size_t most_files = 1'000'000;
constexpr size_t most_followed = 1000;

// Where the loader would find a name by the library's own search path. A sibling counts too, since
// such programs are started with their folder on LD_LIBRARY_PATH. A vendor's library at a fixed
// path is the machine's, and does not come with the subject.
fs::path find_linked(const fs::path& origin, const Library& library, const std::string& name) {
  const bool vendor = inspect_rules().vendor_of(name) != nullptr;
  Strings folders = library.search_path;
  if (!vendor) folders.push_back(origin);
  for (const std::string& entry : folders) {
    if (vendor && !contains(entry, "ORIGIN")) continue;
    const fs::path folder =
        replace_all(replace_all(entry, "${ORIGIN}", "$ORIGIN"), "$ORIGIN", origin.string());
    if (folder.is_absolute() && is_file(folder / name)) return (folder / name).lexically_normal();
  }
  return {};
}

// Several headers in a row are read with one system call.
Input buffered_input_of(const File& file) {
  constexpr size_t buffer_size = 1024;
  const Input whole = input_of(file);
  return {whole.size, [whole, start = std::uint64_t{0}, buffer = std::string()](
                          std::uint64_t offset, std::span<char> wanted) mutable {
            if (wanted.size() > buffer_size) return whole.read(offset, wanted);
            if (offset < start || !bytes::holds(buffer, offset - start, wanted.size())) {
              start = offset;
              buffer = copy_of(whole, {offset, buffer_size});
            }
            buffer.copy(wanted.data(), wanted.size(), offset - start);
          }};
}

bool is_followed(const std::string& name) {
  const InspectRules& rules = inspect_rules();
  return !starts_with_any(name, rules.system) &&
         std::ranges::none_of(rules.vendors, [&](const auto& v) { return has(v.drivers, name); }) &&
         std::ranges::none_of(rules.frameworks,
                              [&](const auto& f) { return starts_with_any(name, f.libraries); });
}

void follow_links(Subject& subject, const fs::path& root, const std::vector<fs::path>& elsewhere) {
  std::set<std::string> known;
  for (const Library& library : subject.libraries) {
    known.insert(library.file_name());
    if (library.answers_to(library.soname)) known.insert(library.soname);
  }
  const size_t listed = subject.libraries.size();
  for (size_t i = 0; i < subject.libraries.size(); ++i) {
    const Library library = subject.libraries[i];
    for (const std::string& name : library.needed) {
      if (known.contains(name) || !is_followed(name)) continue;
      const fs::path found =
          find_linked(real_path(root / library.path).parent_path(), library, name);
      if (found.empty() ||
          std::ranges::any_of(elsewhere, [&](const auto& f) { return lies_within(found, f); }))
        continue;
      if (subject.libraries.size() - listed == most_followed) {
        subject.unreadable.push_back({library.path, "it leads to more than 1,000 libraries", true});
        return;
      }
      known.insert(name);
      subject.add(read_library_at(found, found.lexically_relative(root)));
    }
  }
}

}  // namespace

Input input_of(const File& file) {
  return {file.size(),
          [&file](std::uint64_t offset, std::span<char> buffer) { file.read_at(offset, buffer); }};
}

Reading read_library_at(const fs::path& file, const std::string& path) {
  if (!is_file(file)) {
    if (name_taken(file) || !contains(path, ".so")) return {};
    return {.unreadable = Unreadable{path, "it is missing", true}};
  }
  try {
    const File opened = File::open(file);
    return read_library(buffered_input_of(opened), path);
  } catch (const Error& error) {
    return {.unreadable = Unreadable{path, error.what(), true}};
  }
}

std::vector<Subject> read_listings(std::vector<Listing> listings,
                                   const std::vector<fs::path>& elsewhere) {
  struct Job {
    Listing* listing;
    const std::string* path;
    Reading reading;
  };
  std::vector<Job> jobs;
  for (Listing& listing : listings) {
    for (const std::string& path : listing.paths) {
      if (!is_record(path)) {
        jobs.push_back({&listing, &path});
      } else if (const auto text = try_read_file(listing.root / path)) {
        listing.subject.add_record(path, *text);
      }
    }
  }
  for_each_index(jobs.size(), std::min(usable_cores(), most_threads), [&](size_t index) {
    Job& job = jobs[index];
    job.reading = read_library_at(job.listing->root / *job.path, *job.path);
  });
  for (Job& job : jobs) job.listing->subject.add(std::move(job.reading));
  std::vector<Subject> subjects;
  for (Listing& listing : listings) {
    follow_links(listing.subject, listing.root, elsewhere);
    subjects.push_back(std::move(listing.subject));
  }
  return subjects;
}

Strings list_tree(const fs::path& root) {
  Strings paths;
  size_t count = 0;
  std::error_code error;
  fs::path last = root;
  for (fs::recursive_directory_iterator entry(root, error), end; !error && entry != end;
       entry.increment(error)) {
    if (++count > most_files) {
      throw bad_input("too_large", fmt::format("{} holds more than 1,000,000 files", root.string()),
                      {"name the folder of one program or package"});
    }
    last = entry->path();
    const std::string path = last.lexically_relative(root);
    if (last.filename() == ".git") entry.disable_recursion_pending();
    if (!may_be_elf(path) && !is_record(path)) continue;
    // A link within the folder is a second name for a file that is read anyway.
    if (link_target(last).empty() || !lies_within(real_path(last), root)) paths.push_back(path);
  }
  if (error) {
    throw bad_input("unreadable_input",
                    fmt::format("cannot read {}: {}", last.string(), error.message()),
                    {"name a folder in which you may read everything"});
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace gpuenv
