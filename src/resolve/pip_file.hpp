#pragma once

// The syntax of pip's requirements files: comments, continued lines, options and includes. It knows
// nothing of the catalog.

#include <functional>

#include "base/dependency.hpp"
#include "base/version.hpp"

namespace gpuenv {

using ReadFile = std::function<std::string(const std::string& path)>;

struct PipLine {
  enum class Role : std::uint8_t {
    wanted,
    constraint,  // It bounds a package that something else brings.
    locked,      // The same, from a project's lock, which says that something does bring it.
    override,    // It takes the place of whatever other packages ask of that one.
  };
  std::string text;   // A dependency or a location, without its options.
  std::string place;  // "requirements.txt:3"
  Role role = Role::wanted;
  bool has_index = false;  // An index option follows it on its line, where pip ignores that.
  bool editable = false;
  bool from_conda = false;  // Its name and its version are conda's, and PyPI may lack them.
  Strings hashes;           // The SHA-256 of each file that will do; empty if any will.
};

// An address of --index-url, --extra-index-url or --find-links. It may hold a password.
struct PipIndex {
  enum class Kind : std::uint8_t { extra, main, links };
  std::string url;
  std::string place;
  Kind kind = Kind::extra;
  std::string only_for;  // If set, that package comes from here, and no other does.
  std::string name;      // uv looks for an index's credentials by its name.
};

// What a project's files ask for, in pip's terms whatever their format.
struct PipFiles {
  std::vector<PipLine> lines;
  std::vector<PipIndex> indexes;  // Those that pip would look in, besides its default one.
  bool has_default_index = true;
  Strings unread;   // The places of lines with an option that pip does not have.
  Strings options;  // Those that steer the choice of files, such as "--pre".
  VersionRange python;
  Version cuda;  // The toolkit that conda's packages are to be built for.
};

// Reads the files and all that they include, each once. docs/limits.md has the limits.
PipFiles read_pip_files(const Strings& paths, const ReadFile& read);

}  // namespace gpuenv
