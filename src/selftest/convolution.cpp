#include "selftest/math.hpp"
#include "selftest/problems.hpp"

namespace gpuenv {
namespace {

constexpr float alpha = 1;
constexpr float beta = 0;
constexpr int side = 16;
constexpr int inner = side - 2;

class Convolution {
 public:
  explicit Convolution(const Device& device)
      : device_(device),
        image_(sample(size_t{side} * side, 8)),
        filter_(sample(9, 9)),
        x(device.upload(image_)),
        w(device.upload(filter_)),
        y(device.upload(unwritten(size_t{inner} * inner))) {}

  [[nodiscard]] std::string judge() const {
    expect_close(device_.download(y, size_t{inner} * inner), convolution(image_, side, filter_));
    return "a convolution is right";
  }

 private:
  const Device& device_;
  Floats image_;
  Floats filter_;

 public:
  float* const x;
  float* const w;
  float* const y;
};

}  // namespace

// Only calls that cuDNN 7, 8 and 9 share.
std::string check_cudnn(const Device& device, const Vendor& call) {
  constexpr int layout = api::kCUDNN_TENSOR_NCHW;
  constexpr int real = api::kCUDNN_DATA_FLOAT;
  constexpr int algorithm = api::kCUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;
  const Convolution data(device);
  void* handle = call.create(api::cudnnCreate);
  void* x = call.create(api::cudnnCreateTensorDescriptor);
  void* y = call.create(api::cudnnCreateTensorDescriptor);
  void* w = call.create(api::cudnnCreateFilterDescriptor);
  void* how = call.create(api::cudnnCreateConvolutionDescriptor);
  call(api::cudnnSetTensor4dDescriptor, x, layout, real, 1, 1, side, side);
  call(api::cudnnSetTensor4dDescriptor, y, layout, real, 1, 1, inner, inner);
  call(api::cudnnSetFilter4dDescriptor, w, real, layout, 1, 1, 3, 3);
  call(api::cudnnSetConvolution2dDescriptor, how, 0, 0, 1, 1, 1, 1, api::kCUDNN_CROSS_CORRELATION,
       real);
  size_t size = 0;
  call(api::cudnnGetConvolutionForwardWorkspaceSize, handle, x, w, how, y, algorithm, &size);
  call(api::cudnnConvolutionForward, handle, &alpha, x, data.x, w, data.w, how, algorithm,
       device.allocate(size), size, &beta, y, data.y);
  return data.judge();
}

std::string check_miopen(const Device& device, const Vendor& call) {
  const Convolution data(device);
  const auto square = [&](int length) {
    void* tensor = call.create(api::miopenCreateTensorDescriptor);
    call(api::miopenSet4dTensorDescriptor, tensor, api::kmiopenFloat, 1, 1, length, length);
    return tensor;
  };
  void* handle = call.create(api::miopenCreate);
  void* x = square(side);
  void* w = square(3);
  void* y = square(inner);
  void* how = call.create(api::miopenCreateConvolutionDescriptor);
  call(api::miopenInitConvolutionDescriptor, how, api::kmiopenConvolution, 0, 0, 1, 1, 1, 1);
  size_t size = 0;
  call(api::miopenConvolutionForwardGetWorkSpaceSize, handle, w, x, how, y, &size);
  void* work = device.allocate(size);
  // MIOpen runs only an algorithm that it has been asked to find.
  int found = 0;
  api::MiopenChoice choice{};
  call(api::miopenFindConvolutionForwardAlgorithm, handle, x, data.x, w, data.w, how, y, data.y, 1,
       &found, &choice, work, size, false);
  call(api::miopenConvolutionForward, handle, &alpha, x, data.x, w, data.w, how, choice.algorithm,
       &beta, y, data.y, work, size);
  return data.judge();
}

}  // namespace gpuenv
