#pragma once

// The GPU code inside a library: NVIDIA's fatbins and AMD's offload bundles. Only their headers are
// read.

#include <map>
#include <set>
#include <string>
#include <string_view>

namespace gpuenv {

// What one fatbin, which is one source file's kernels, holds. 86 stands for sm_86.
struct Fatbin {
  std::set<unsigned> native;
  std::map<unsigned, unsigned> ptx;  // To its ISA version: 804 is 8.4.

  bool operator<(const Fatbin& other) const {
    return native != other.native ? native < other.native : ptx < other.ptx;
  }
};

struct GpuCode {
  std::set<Fatbin> fatbins;   // One of each kind.
  std::set<std::string> gfx;  // Empty where the bundles are compressed.
  bool damaged = false;
};

// Of a whole ELF file.
GpuCode read_gpu_code(std::string_view file);

// Of the sections .nv_fatbin and .hip_fatbin.
void read_fatbins(std::string_view section, GpuCode& code);
void read_offload_bundles(std::string_view section, GpuCode& code);

}  // namespace gpuenv
