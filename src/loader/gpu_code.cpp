#include "loader/gpu_code.hpp"

#include "loader/image_reader.hpp"

namespace gpuenv {

GpuCode read_gpu_code(const Input& file) {
  const Sections sections(file);
  const Extent whole{0, file.size};
  GpuCode code;
  if (sections.stripped()) {
    // Other bytes may look like a header there, which is no damage.
    read_fatbins(file, whole, code);
    read_offload_bundles(file, whole, code);
    code.damaged = false;
    return code;
  }
  // __nv_relfatbin holds code from before the device link, which the driver never loads.
  const Extent nvidia = sections.find(".nv_fatbin");
  const Extent amd = sections.find(".hip_fatbin");
  if (!whole.holds(nvidia.offset, nvidia.size) || !whole.holds(amd.offset, amd.size))
    return {.damaged = true};
  read_fatbins(file, nvidia, code);
  read_offload_bundles(file, amd, code);
  return code;
}

GpuCode read_gpu_code(std::string_view file) { return read_gpu_code(input_of(file)); }

}  // namespace gpuenv
