#pragma once

// Files outside a prefix that lead into it: modulefiles and Jupyter kernels.
//
// PREFIX/.gpuenv/outposts/ has a link to each. An outpost is rewritten or deleted only while it
// carries the prefix's stamp, so a file that another prefix or a person has replaced is left alone.

#include "prefix/prefix.hpp"

namespace gpuenv {

// Throws if gpuenv did not write the file that is there, or could not write one.
void check_outpost(const fs::path& file);
std::vector<fs::path> outposts_of(const fs::path& prefix);
fs::path outpost_records(const fs::path& prefix);

// Lua if the name ends in ".lua", otherwise Tcl.
void write_modulefile(const Generation& generation, const fs::path& file);
// Points the prefix's modulefiles at its current generation. Returns those that changed.
std::vector<fs::path> refresh_modulefiles(const Prefix& prefix);

constexpr std::string_view kernel_file_name = "kernel.json";
// Where the user's kernel of this name is described. Throws on a name that Jupyter refuses.
fs::path kernel_file(const std::string& name, const Environment& environment);
void write_kernel(const fs::path& prefix, const fs::path& python, const fs::path& file);

}  // namespace gpuenv
