#pragma once

// The self-test's children: gpuenv itself, started again in the activation's environment. A child
// does one task, and reports lines of "key<TAB>value". The keys "passed", "failed" and "not_run"
// give its verdict; "mapped" lists the files that it ended up with.
//
//   load SONAME KIND SYMBOL                  opens a library and makes its version call
//   compile SONAME TARGET FILE               compiles the kernel into FILE
//   devices RUNTIME                          lists the GPUs
//   kernel RUNTIME INDEX COMPILER TARGET     launches the kernel; COMPILER may be empty
//   math RUNTIME INDEX COMPONENT SONAME      runs that library's check
//   all_reduce RUNTIME INDEXES SONAME        sums over those GPUs, given as "0,2"

#include "base/text.hpp"

namespace gpuenv {

// The hidden first argument that makes gpuenv such a child.
constexpr std::string_view child_argument = "__selftest";

int selftest_child(const Strings& arguments);

}  // namespace gpuenv
