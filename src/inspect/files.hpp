#pragma once

// Reads the ELF files of subjects that are on disk.

#include <vector>

#include "inspect/subject.hpp"
#include "sys/files.hpp"

namespace gpuenv {

// A subject, and the files that belong to it.
struct Listing {
  Subject subject;
  fs::path root;
  Strings paths;  // Relative to the root.
};

// The input reads through `file`, which must outlive it.
Input input_of(const File& file);

// A file that cannot be opened is unreadable, not an error.
Reading read_library_at(const fs::path& file, const std::string& path);

// Reads the listed files on all cores. It adds the libraries that they link and that their search
// paths lead to, except under the `elsewhere` folders, whose files belong to other subjects.
std::vector<Subject> read_listings(std::vector<Listing> listings,
                                   const std::vector<fs::path>& elsewhere);

// The files under a folder that may be ELF files or records. Links to folders are not followed.
Strings list_tree(const fs::path& root);

}  // namespace gpuenv
