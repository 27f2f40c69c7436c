// Holds the self-test's hand-written declarations against the vendors' real headers. It only has to
// compile. CHECK_CUDA, CHECK_CUDNN, CHECK_NCCL and CHECK_HIP say which headers are there.

#include <type_traits>

#include "selftest/api.hpp"

#ifdef CHECK_CUDA
#include <cublas_v2.h>
#include <cuda.h>
#include <cufft.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <nvrtc.h>
#endif

#ifdef CHECK_CUDNN
#include <cudnn.h>
#endif
#ifdef CHECK_NCCL
#include <nccl.h>
#endif
#ifdef CHECK_HIP
#define __HIP_DISABLE_CPP_FUNCTIONS__  // Its templates would overload the C functions.
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>
#endif

namespace {

// Whether a value of our type can stand for theirs: an int for an enumeration, void* for any
// pointer or device address, and otherwise the same kind and size, through every level of pointer.
template <typename OurType, typename TheirType>
constexpr bool stands_for() {
  using Ours = std::remove_cv_t<OurType>;
  using Theirs = std::remove_cv_t<TheirType>;
  if constexpr (std::is_pointer_v<Ours> && std::is_void_v<std::remove_pointer_t<Ours>>) {
    return std::is_pointer_v<Theirs> || std::is_same_v<Theirs, unsigned long long>;
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    return stands_for<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  } else if constexpr (std::is_enum_v<Theirs>) {
    return std::is_same_v<Ours, int> && sizeof(Theirs) == sizeof(int);
  } else {
    return std::is_same_v<Ours, Theirs>;
  }
}

template <typename... Ours, typename Status, typename... Theirs>
constexpr bool same_call(gpuenv::api::Function<int(Ours...)> /*ours*/,
                         Status (* /*theirs*/)(Theirs...)) {
  if constexpr (sizeof...(Ours) == sizeof...(Theirs)) {
    return stands_for<int, Status>() && (stands_for<Ours, Theirs>() && ...);
  } else {
    return false;
  }
}

// The check can fail.
constexpr gpuenv::api::Function<int(int*, int)> sample{};
static_assert(same_call(sample, static_cast<int (*)(int*, int)>(nullptr)));
static_assert(!same_call(sample, static_cast<int (*)(long*, int)>(nullptr)));
static_assert(!same_call(sample, static_cast<int (*)(int*, float)>(nullptr)));
static_assert(!same_call(sample, static_cast<int (*)(int*)>(nullptr)));

}  // namespace

#define SAME_FUNCTION(name, ...) static_assert(same_call(gpuenv::api::name, &::name), #name);
#define SAME_CONSTANT(name, value) static_assert(static_cast<int>(name) == (value), #name);

#ifdef CHECK_CUDA
GPUENV_CUDA_API(SAME_FUNCTION, SAME_CONSTANT)
static_assert(sizeof(cufftComplex) == sizeof(gpuenv::api::Complex));
static_assert(alignof(cufftComplex) == alignof(gpuenv::api::Complex));
static_assert(offsetof(cufftComplex, y) == offsetof(gpuenv::api::Complex, y));
#endif

#ifdef CHECK_CUDNN
GPUENV_CUDNN_API(SAME_FUNCTION, SAME_CONSTANT)
#if CUDNN_MAJOR < 9
GPUENV_CUDNN_8_API(SAME_FUNCTION, SAME_CONSTANT)
#else
GPUENV_CUDNN_9_API(SAME_FUNCTION, SAME_CONSTANT)
#endif
#endif
#ifdef CHECK_NCCL
GPUENV_NCCL_API(SAME_FUNCTION, SAME_CONSTANT)
#endif
#ifdef CHECK_HIP
GPUENV_HIP_API(SAME_FUNCTION, SAME_CONSTANT)
#endif
