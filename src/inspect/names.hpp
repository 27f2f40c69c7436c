#pragma once

// What the names in an ELF file tell: sonames, symbols, and text in its constants.

#include "inspect/library.hpp"
#include "loader/extent.hpp"

namespace gpuenv {

// The toolkit version that a soname stands for: 12 for libcudart.so.12, 11 for libcudart.so.11.0,
// and 10.1 for libcudart.so.10.1. Unknown for a library with numbers of its own, such as cuFFT.
Version toolkit_in_soname(const std::string& soname);

// By the symbols that it imports. `symbols` is its dynamic symbol table, and `names` has their
// names.
Binding binding_of(const Strings& needed, const Input& file, Extent symbols,
                   std::string_view names);

// The GPU libraries and drivers that a section spells out, as for dlopen. Sorted.
Strings gpu_names_in(const Input& file, Extent section);

}  // namespace gpuenv
