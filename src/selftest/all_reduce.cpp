#include <fmt/core.h>

#include "selftest/math.hpp"
#include "selftest/problems.hpp"

namespace gpuenv {

std::string check_all_reduce(const std::vector<Device>& devices, const Vendor& call) {
  constexpr size_t count = 4096;
  struct Buffers {
    float* terms;
    float* sum;
  };
  std::vector<Buffers> buffers;
  std::vector<int> indexes;
  Floats sum(count);
  for (const Device& device : devices) {
    const Floats terms = sample(count, 10 + static_cast<unsigned>(indexes.size()));
    for (size_t i = 0; i < count; ++i) sum[i] += terms[i];
    device.make_current();
    buffers.push_back({device.upload(terms), device.upload(unwritten(count))});
    indexes.push_back(device.index());
  }
  std::vector<void*> ranks(devices.size());
  call(api::ncclCommInitAll, ranks.data(), static_cast<int>(ranks.size()), indexes.data());

  // One thread drives every rank, so outside a group the first would wait for the others for ever.
  call(api::ncclGroupStart);
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    devices[rank].make_current();
    call(api::ncclAllReduce, buffers[rank].terms, buffers[rank].sum, count, api::kncclFloat32,
         api::kncclSum, ranks[rank], nullptr);
  }
  call(api::ncclGroupEnd);

  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    devices[rank].make_current();
    expect_close(devices[rank].download(buffers[rank].sum, count), sum);
  }
  if (devices.size() == 1) return "an all-reduce is right; with one GPU, no link was tried";
  return fmt::format("an all-reduce over {} GPUs is right", devices.size());
}

}  // namespace gpuenv
