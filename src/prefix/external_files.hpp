#pragma once

// Files outside a prefix that lead into it: modulefiles and Jupyter kernels.
//
// PREFIX/.gpuenv/outposts/ has a link to each. Such a file is rewritten or deleted only while it
// carries the prefix's stamp. The stamp holds a checksum of the whole text, so an edit shows, and
// an edited file is copied to NAME.~1~ first. So is one that is taken over from another prefix.

#include "prefix/kept.hpp"
#include "prefix/prefix.hpp"

namespace gpuenv {

struct ExternalFile {
  enum class Kind { modulefile, kernel };
  enum class State {
    as_written,
    edited,
    replaced,  // It has lost its stamp, and is the user's now.
  };
  fs::path path;
  Kind kind;
  State state;
  std::string text;

  // Whether it is a modulefile that gpuenv looks after, and that loads this generation.
  [[nodiscard]] bool names(const Generation& generation) const;
  // Whether it is such a modulefile, and does not load the current generation.
  [[nodiscard]] bool is_stale(const Generation& current) const;
};

// Sorted. Those that are gone, or that another prefix has taken over, are left out.
std::vector<ExternalFile> external_files(const fs::path& prefix);
// The links that record them.
std::vector<fs::path> external_file_records(const fs::path& prefix);

// Throws if gpuenv did not write the file that is there, or could not write one.
void check_external_file(const fs::path& file);

// Whether the file carries another prefix's stamp.
bool is_another_prefixs(const fs::path& prefix, const fs::path& file);
// The copy that would be made if the file were rewritten for this prefix, if any would.
std::optional<KeptFile> backup_due(const fs::path& prefix, const fs::path& file);

struct Written {
  bool changed = false;
  std::optional<KeptFile> backup;
};

// Lua if the name ends in ".lua", otherwise Tcl.
Written write_modulefile(const Generation& generation, const fs::path& file);
// Whether writing it would change nothing.
bool holds_modulefile(const Generation& generation, const fs::path& file);

// Where the user's kernel of this name is described. Throws on a name that Jupyter refuses.
fs::path kernel_file(const std::string& name, const Environment& environment);
Written write_kernel(const fs::path& prefix, const fs::path& python, const fs::path& file);
bool holds_kernel(const fs::path& prefix, const fs::path& python, const fs::path& file);

}  // namespace gpuenv
