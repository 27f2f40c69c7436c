#pragma once

// How an activation script follows its prefix when that is moved or copied.
//
// The script first makes sure, with the shell's builtins, that it is the file that gpuenv wrote. If
// it is not, it runs the locator, and activates the prefix that it lies in.

#include <string>
#include <string_view>

namespace gpuenv {

// In a script's values, these stand for what it finds when it is sourced. No value can hold them
// otherwise, since they are control characters.
constexpr char prefix_slot = '\x01';
constexpr char flag_slot = '\x02';  // The generation's path, as flag_value() spells it.

// Where a script was written.
struct ScriptOrigin {
  std::string prefix;
  std::string generation;  // Relative to the prefix.

  [[nodiscard]] std::string folder() const;
};

// A path as the value of a flag in XLA_FLAGS.
std::string flag_value(const std::string& path);

// A program for /bin/sh whose arguments are the files that may be the running script. It prints the
// texts of the two slots, a line each, or says why the prefix cannot be activated and fails. It
// stays the same program when its lines are joined with spaces.
std::string locator(const ScriptOrigin& place);

}  // namespace gpuenv
