#pragma once

// The GPU code inside a library: NVIDIA's fatbins and AMD's offload bundles. Their headers are
// read, and the start of a few pieces of code.

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "loader/extent.hpp"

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
  std::set<Fatbin> fatbins;  // One of each kind.
  std::set<std::string> gfx;
  bool damaged = false;

  // How many entries each target has. PTX that serves only its own GPU, such as compute_90a, is
  // not counted.
  std::map<unsigned, unsigned> native_entries;
  std::map<unsigned, unsigned> ptx_entries;
  unsigned compiler = 0;  // The CUDA release that made the native code: 1204 is 12.4.
  std::uint64_t size = 0;
};

// Of a whole ELF file.
GpuCode read_gpu_code(const Input& file);
GpuCode read_gpu_code(std::string_view file);

// Of the sections .nv_fatbin and .hip_fatbin.
void read_fatbins(const Input& file, Extent section, GpuCode& code);
void read_offload_bundles(const Input& file, Extent section, GpuCode& code);

}  // namespace gpuenv
