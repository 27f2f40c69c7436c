#pragma once

// The facts of one ELF file, be it a library, a Python module or a program.

#include <map>
#include <optional>
#include <string>

#include "base/text.hpp"
#include "base/version.hpp"
#include "sys/input.hpp"

namespace gpuenv {

// The framework whose symbols a module uses.
struct Binding {
  std::string framework;  // Empty if there is none.
  std::string abi;        // "cxx11", "pre-cxx11" or "stable"; empty if its symbols do not tell.
};

struct Targets {
  Versions sass;
  Versions ptx;
  Strings gfx;

  [[nodiscard]] bool empty() const { return sass.empty() && ptx.empty() && gfx.empty(); }
};

struct Library {
  std::string path;  // Within its subject.
  std::string arch;
  std::string soname;
  bool vendor = false;  // One of NVIDIA's or AMD's own.
  Strings needed;
  Strings search_path;  // Its RUNPATH or RPATH, as written.
  Strings opens;        // Other GPU libraries that its code names.
  bool driver = false;  // It links or names the driver's library.
  Version glibc;
  Binding binding;

  std::string toolkit;  // "cuda" or "rocm"; empty if it has no GPU code and links no GPU library.
  Version toolkit_version;  // major.minor if its code tells, else the major, else unknown.
  Targets targets;
  std::map<Version, unsigned> sass_entries;
  std::map<Version, unsigned> ptx_entries;
  std::uint64_t code_size = 0;

  [[nodiscard]] std::string file_name() const { return path.substr(path.rfind('/') + 1); }
  // A statically linked helper or a single special kernel brings targets of its own, on which the
  // rest cannot run. So these are without any that has under a tenth of the commonest one's
  // entries.
  [[nodiscard]] Targets usable_targets() const;
  // Whether the loader takes this file, or the usual link to it, for that name.
  [[nodiscard]] bool answers_to(const std::string& name) const;
};

struct Unreadable {
  std::string path;
  std::string reason;
  bool damaged = false;  // Otherwise it is sound, but nothing that a 64-bit Linux loads.
};

// At most one of the two is set: a file that neither is nor should be an ELF file gives nothing.
struct Reading {
  std::optional<Library> library;
  std::optional<Unreadable> unreadable;
};

// Whether a file of this name may be a library or a program.
bool may_be_elf(std::string_view path);

// It reads forward wherever the amount is large, so `file` may be slow to seek.
Reading read_library(const Input& file, const std::string& path);

}  // namespace gpuenv
