#pragma once

// What a command adds to a prefix, changes in it and removes from it.

#include "model/lock.hpp"

namespace gpuenv {

struct Change {
  enum class Kind { added, changed, removed };
  enum class Subject { framework, component, setting, file, package };
  Kind kind;
  Subject subject;
  std::string name;
  // A version, or a setting's value. Both are empty for a file.
  std::string before;
  std::string after;
};

using Changes = std::vector<Change>;

std::string to_text(Change::Kind kind);
std::string to_text(Change::Subject subject);

// Frameworks first, then components, then settings. Python packages stand for their frameworks.
Changes changes_between(const Lock& before, const Lock& after);

// The frameworks that go, as "tensorflow 2.4.4".
Strings removed_frameworks(const Changes& changes);

}  // namespace gpuenv
