#pragma once

// The vendors' functions and constants that the self-test uses, declared by hand so that gpuenv
// builds with no toolkit. Handles are `void*` and enumerations `int`. tests/abi holds each list
// against the real headers, but for CUDA 10's one call and ROCm's math libraries.

#include <cstddef>
#include <cstdint>

// clang-format off
#define GPUENV_LAUNCH int(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**, void**)
#define GPUENV_GEMM int(void*, int, int, int, int, int, const float*, const float*, int, const float*, int, const float*, float*, int)
#define GPUENV_POTRF_SIZE int(void*, int, int, float*, int, int*)
#define GPUENV_POTRF int(void*, int, int, float*, int, float*, int, int*)
#define GPUENV_CSRMV int(void*, int, int, int, int, const float*, void*, const float*, const int*, const int*, const float*, const float*, float*)
#define GPUENV_NEW_PROGRAM int(void**, const char*, const char*, int, const char**, const char**)

#define GPUENV_CUDA_API(F, C) \
  F(cuInit, int(unsigned)) \
  F(cuDriverGetVersion, int(int*)) \
  F(cuDeviceGetCount, int(int*)) \
  F(cuDeviceGet, int(int*, int)) \
  F(cuDeviceGetName, int(char*, int, int)) \
  F(cuDeviceGetAttribute, int(int*, int, int)) \
  F(cuDevicePrimaryCtxRetain, int(void**, int)) \
  F(cuCtxSetCurrent, int(void*)) \
  F(cuCtxSynchronize, int()) \
  F(cuModuleLoadData, int(void**, const void*)) \
  F(cuModuleGetFunction, int(void**, void*, const char*)) \
  F(cuMemGetInfo_v2, int(size_t*, size_t*)) \
  F(cuMemAlloc_v2, int(void**, size_t)) \
  F(cuMemcpyHtoD_v2, int(void*, const void*, size_t)) \
  F(cuMemcpyDtoH_v2, int(void*, void*, size_t)) \
  F(cuLaunchKernel, GPUENV_LAUNCH) \
  C(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
  C(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
  C(CUDA_ERROR_OUT_OF_MEMORY, 2) \
  C(CUDA_ERROR_STUB_LIBRARY, 34) \
  C(cudaErrorInsufficientDriver, 35) \
  C(CUDA_ERROR_DEVICE_UNAVAILABLE, 46) \
  C(CUDA_ERROR_NO_DEVICE, 100) \
  C(CUDA_ERROR_INVALID_DEVICE, 101) \
  C(CUDA_ERROR_INVALID_IMAGE, 200) \
  C(CUDA_ERROR_NO_BINARY_FOR_GPU, 209) \
  C(CUDA_ERROR_CONTEXT_ALREADY_IN_USE, 216) \
  C(CUDA_ERROR_INVALID_PTX, 218) \
  C(CUDA_ERROR_JIT_COMPILER_NOT_FOUND, 221) \
  C(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222) \
  C(CUDA_ERROR_SYSTEM_NOT_READY, 802) \
  C(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803) \
  C(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 804) \
  C(CUDA_ERROR_MPS_MAX_CLIENTS_REACHED, 808) \
  C(CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED, 809) \
  C(CUDA_ERROR_UNKNOWN, 999) \
  F(nvrtcVersion, int(int*, int*)) \
  F(nvrtcCreateProgram, GPUENV_NEW_PROGRAM) \
  F(nvrtcCompileProgram, int(void*, int, const char**)) \
  F(nvrtcGetProgramLogSize, int(void*, size_t*)) \
  F(nvrtcGetProgramLog, int(void*, char*)) \
  F(nvrtcGetPTXSize, int(void*, size_t*)) \
  F(nvrtcGetPTX, int(void*, char*)) \
  F(nvrtcGetCUBINSize, int(void*, size_t*)) \
  F(nvrtcGetCUBIN, int(void*, char*)) \
  F(cublasCreate_v2, int(void**)) \
  F(cublasSgemm_v2, GPUENV_GEMM) \
  C(CUBLAS_STATUS_ALLOC_FAILED, 3) \
  C(CUBLAS_OP_N, 0) \
  C(CUBLAS_FILL_MODE_LOWER, 0) \
  F(cufftPlan1d, int(int*, int, int, int)) \
  F(cufftExecC2C, int(int, void*, void*, int)) \
  C(CUFFT_ALLOC_FAILED, 2) \
  C(CUFFT_C2C, 0x29) \
  C(CUFFT_FORWARD, -1) \
  F(cusolverDnCreate, int(void**)) \
  F(cusolverDnSpotrf_bufferSize, GPUENV_POTRF_SIZE) \
  F(cusolverDnSpotrf, GPUENV_POTRF) \
  C(CUSOLVER_STATUS_ALLOC_FAILED, 2) \
  F(cusparseCreate, int(void**)) \
  F(cusparseCreateMatDescr, int(void**)) \
  F(cusparseCreateCsr, int(void**, std::int64_t, std::int64_t, std::int64_t, void*, void*, void*, int, int, int, int)) \
  F(cusparseCreateDnVec, int(void**, std::int64_t, void*, int)) \
  F(cusparseSpMV_bufferSize, int(void*, int, const void*, void*, void*, const void*, void*, int, int, size_t*)) \
  F(cusparseSpMV, int(void*, int, const void*, void*, void*, const void*, void*, int, int, void*)) \
  C(CUSPARSE_STATUS_ALLOC_FAILED, 2) \
  C(CUSPARSE_OPERATION_NON_TRANSPOSE, 0) \
  C(CUSPARSE_INDEX_32I, 2) \
  C(CUSPARSE_INDEX_BASE_ZERO, 0) \
  C(CUSPARSE_SPMV_ALG_DEFAULT, 0) \
  C(CUDA_R_32F, 0) \
  F(curandCreateGenerator, int(void**, int)) \
  F(curandCreateGeneratorHost, int(void**, int)) \
  F(curandSetPseudoRandomGeneratorSeed, int(void*, unsigned long long)) \
  F(curandGenerateUniform, int(void*, float*, size_t)) \
  C(CURAND_STATUS_ALLOCATION_FAILED, 102) \
  C(CURAND_RNG_PSEUDO_DEFAULT, 100)

// Gone from CUDA 11 on.
#define GPUENV_CUDA_10_API(F, C) \
  F(cusparseScsrmv, GPUENV_CSRMV)

#define GPUENV_CUDNN_API(F, C) \
  F(cudnnCreate, int(void**)) \
  F(cudnnCreateTensorDescriptor, int(void**)) \
  F(cudnnSetTensor4dDescriptor, int(void*, int, int, int, int, int, int)) \
  F(cudnnCreateFilterDescriptor, int(void**)) \
  F(cudnnSetFilter4dDescriptor, int(void*, int, int, int, int, int, int)) \
  F(cudnnCreateConvolutionDescriptor, int(void**)) \
  F(cudnnSetConvolution2dDescriptor, int(void*, int, int, int, int, int, int, int, int)) \
  F(cudnnGetConvolutionForwardWorkspaceSize, int(void*, void*, void*, void*, void*, int, size_t*)) \
  F(cudnnConvolutionForward, int(void*, const void*, void*, const void*, void*, const void*, void*, int, void*, size_t, const void*, void*, void*)) \
  C(CUDNN_TENSOR_NCHW, 0) \
  C(CUDNN_DATA_FLOAT, 0) \
  C(CUDNN_CROSS_CORRELATION, 1) \
  C(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, 0)

// cuDNN 9 numbered its errors afresh.
#define GPUENV_CUDNN_8_API(F, C) \
  C(CUDNN_STATUS_ALLOC_FAILED, 2)
#define GPUENV_CUDNN_9_API(F, C) \
  C(CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED, 4004)

// RCCL has the same names.
#define GPUENV_NCCL_API(F, C) \
  F(ncclCommInitAll, int(void**, int, const int*)) \
  F(ncclGroupStart, int()) \
  F(ncclGroupEnd, int()) \
  F(ncclAllReduce, int(const void*, void*, size_t, int, int, void*, void*)) \
  C(ncclFloat32, 7) \
  C(ncclSum, 0)

#define GPUENV_HIP_API(F, C) \
  F(hipInit, int(unsigned)) \
  F(hipGetDeviceCount, int(int*)) \
  F(hipDeviceGetName, int(char*, int, int)) \
  F(hipSetDevice, int(int)) \
  F(hipDeviceSynchronize, int()) \
  F(hipModuleLoadData, int(void**, const void*)) \
  F(hipModuleGetFunction, int(void**, void*, const char*)) \
  F(hipMemGetInfo, int(size_t*, size_t*)) \
  F(hipMalloc, int(void**, size_t)) \
  F(hipMemcpyHtoD, int(void*, const void*, size_t)) \
  F(hipMemcpyDtoH, int(void*, void*, size_t)) \
  F(hipModuleLaunchKernel, GPUENV_LAUNCH) \
  C(hipErrorOutOfMemory, 2) \
  C(hipErrorNoDevice, 100) \
  C(hipErrorInvalidDevice, 101) \
  C(hipErrorNoBinaryForGpu, 209) \
  F(hiprtcCreateProgram, GPUENV_NEW_PROGRAM) \
  F(hiprtcCompileProgram, int(void*, int, const char**)) \
  F(hiprtcGetProgramLogSize, int(void*, size_t*)) \
  F(hiprtcGetProgramLog, int(void*, char*)) \
  F(hiprtcGetCodeSize, int(void*, size_t*)) \
  F(hiprtcGetCode, int(void*, char*))

#define GPUENV_ROCM_MATH_API(F, C) \
  F(rocblas_create_handle, int(void**)) \
  F(rocblas_sgemm, GPUENV_GEMM) \
  C(rocblas_operation_none, 111) \
  F(hipfftPlan1d, int(void**, int, int, int)) \
  F(hipfftExecC2C, int(void*, void*, void*, int)) \
  C(HIPFFT_C2C, 0x29) \
  C(HIPFFT_FORWARD, -1) \
  F(hipsolverDnCreate, int(void**)) \
  F(hipsolverDnSpotrf_bufferSize, GPUENV_POTRF_SIZE) \
  F(hipsolverDnSpotrf, GPUENV_POTRF) \
  C(HIPSOLVER_FILL_MODE_LOWER, 122) \
  F(hipsparseCreate, int(void**)) \
  F(hipsparseCreateMatDescr, int(void**)) \
  F(hipsparseScsrmv, GPUENV_CSRMV) \
  C(HIPSPARSE_OPERATION_NON_TRANSPOSE, 0) \
  F(hiprandCreateGenerator, int(void**, int)) \
  F(hiprandCreateGeneratorHost, int(void**, int)) \
  F(hiprandSetPseudoRandomGeneratorSeed, int(void*, unsigned long long)) \
  F(hiprandGenerateUniform, int(void*, float*, size_t)) \
  C(HIPRAND_RNG_PSEUDO_DEFAULT, 400) \
  F(miopenCreate, int(void**)) \
  F(miopenCreateTensorDescriptor, int(void**)) \
  F(miopenSet4dTensorDescriptor, int(void*, int, int, int, int, int)) \
  F(miopenCreateConvolutionDescriptor, int(void**)) \
  F(miopenInitConvolutionDescriptor, int(void*, int, int, int, int, int, int, int)) \
  F(miopenConvolutionForwardGetWorkSpaceSize, int(void*, void*, void*, void*, void*, size_t*)) \
  F(miopenFindConvolutionForwardAlgorithm, int(void*, void*, const void*, void*, const void*, void*, void*, void*, int, int*, void*, void*, size_t, bool)) \
  F(miopenConvolutionForward, int(void*, const void*, void*, const void*, void*, const void*, void*, int, const void*, void*, void*, void*, size_t)) \
  C(miopenFloat, 1) \
  C(miopenConvolution, 0)
// clang-format on

namespace gpuenv::api {

template <typename Signature>
struct Function {
  const char* name;
};

// cuInit is api::cuInit, and CUFFT_C2C is api::kCUFFT_C2C, since vendors' constants can be macros.
#define GPUENV_FUNCTION(name, ...) constexpr Function<__VA_ARGS__> name{#name};
#define GPUENV_CONSTANT(name, value) constexpr int k##name = (value);
GPUENV_CUDA_API(GPUENV_FUNCTION, GPUENV_CONSTANT)
GPUENV_CUDA_10_API(GPUENV_FUNCTION, GPUENV_CONSTANT)
GPUENV_CUDNN_API(GPUENV_FUNCTION, GPUENV_CONSTANT)
GPUENV_CUDNN_8_API(GPUENV_FUNCTION, GPUENV_CONSTANT)
GPUENV_CUDNN_9_API(GPUENV_FUNCTION, GPUENV_CONSTANT)
GPUENV_NCCL_API(GPUENV_FUNCTION, GPUENV_CONSTANT)
GPUENV_HIP_API(GPUENV_FUNCTION, GPUENV_CONSTANT)
GPUENV_ROCM_MATH_API(GPUENV_FUNCTION, GPUENV_CONSTANT)
#undef GPUENV_FUNCTION
#undef GPUENV_CONSTANT

// cufftComplex and hipfftComplex.
struct alignas(8) Complex {
  float x;
  float y;
};

// miopenConvAlgoPerf_t.
struct MiopenChoice {
  int algorithm;
  float time;
  size_t memory;
};

}  // namespace gpuenv::api
