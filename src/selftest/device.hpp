#pragma once

// One GPU, through the CUDA driver API or HIP. For the self-test's children.

#include <string>
#include <vector>

#include "base/version.hpp"
#include "selftest/vendor.hpp"

namespace gpuenv {

// The driver, started. `soname` is libcuda's or libamdhip64's.
class Runtime {
 public:
  explicit Runtime(const std::string& soname);

  [[nodiscard]] bool is_hip() const { return hip_; }
  [[nodiscard]] const Vendor& call() const { return call_; }
  [[nodiscard]] int device_count() const { return count_; }
  [[nodiscard]] std::string device_name(int index) const;
  // These two are unknown under HIP.
  [[nodiscard]] Version capability(int index) const;
  [[nodiscard]] Version cuda_version() const;

 private:
  Vendor call_;
  bool hip_;
  int count_ = 0;
};

class Device {
 public:
  // Makes the GPU current.
  Device(const Runtime& runtime, int index);

  // From then on, the other methods and the vendors' libraries work on this GPU.
  void make_current() const;
  [[nodiscard]] int index() const { return index_; }
  // "only 90 MB of the GPU's memory is free", if that is too little for a library to start on.
  [[nodiscard]] std::string shortage() const;

  [[nodiscard]] bool is_hip() const { return runtime_.is_hip(); }
  [[nodiscard]] void* allocate(size_t bytes) const;

  template <typename Value>
  [[nodiscard]] Value* upload(const std::vector<Value>& values) const {
    return static_cast<Value*>(upload_bytes(values.data(), values.size() * sizeof(Value)));
  }

  // Waits for the GPU first.
  template <typename Value>
  [[nodiscard]] std::vector<Value> download(Value* from, size_t count) const {
    std::vector<Value> values(count);
    download_bytes(values.data(), from, count * sizeof(Value));
    return values;
  }

  // `image` is PTX, a cubin or an AMD code object.
  void launch(const std::string& image, const char* kernel, unsigned blocks, unsigned threads,
              std::vector<void*> arguments) const;

 private:
  void* upload_bytes(const void* from, size_t bytes) const;
  void download_bytes(void* to, void* from, size_t bytes) const;

  const Runtime& runtime_;
  int index_;
  void* context_ = nullptr;
};

}  // namespace gpuenv
