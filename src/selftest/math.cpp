#include "selftest/math.hpp"

#include "selftest/problems.hpp"

namespace gpuenv {
namespace {

constexpr float one = 1;
constexpr float zero = 0;

std::string check_gemm(const Device& device, const Vendor& call) {
  constexpr int order = 32;
  const bool hip = device.is_hip();
  const Floats a = sample(size_t{order} * order, 1);
  const Floats b = sample(a.size(), 2);
  float* c = device.upload(unwritten(a.size()));
  const int plain = hip ? api::krocblas_operation_none : api::kCUBLAS_OP_N;
  void* handle = call.create(hip ? api::rocblas_create_handle : api::cublasCreate_v2);
  call(hip ? api::rocblas_sgemm : api::cublasSgemm_v2, handle, plain, plain, order, order, order,
       &one, device.upload(a), order, device.upload(b), order, &zero, c, order);
  expect_close(device.download(c, a.size()), matrix_product(a, b, order));
  return "a matrix product is right";
}

std::string check_fft(const Device& device, const Vendor& call) {
  constexpr int length = 64;
  const Floats signal = sample(length * sizeof(api::Complex) / sizeof(float), 3);
  float* input = device.upload(signal);
  float* spectrum = device.upload(unwritten(signal.size()));
  if (device.is_hip()) {
    call(api::hipfftExecC2C, call.create(api::hipfftPlan1d, length, api::kHIPFFT_C2C, 1), input,
         spectrum, api::kHIPFFT_FORWARD);
  } else {
    int plan = 0;
    call(api::cufftPlan1d, &plan, length, api::kCUFFT_C2C, 1);
    call(api::cufftExecC2C, plan, input, spectrum, api::kCUFFT_FORWARD);
  }
  expect_close(device.download(spectrum, signal.size()), fourier_transform(signal));
  return "a Fourier transform is right";
}

std::string check_solver(const Device& device, const Vendor& call) {
  constexpr int order = 8;
  const bool hip = device.is_hip();
  const Cholesky problem = cholesky_problem(order);
  float* matrix = device.upload(problem.matrix);
  int* info = device.upload(std::vector{-1});
  const int lower = hip ? api::kHIPSOLVER_FILL_MODE_LOWER : api::kCUBLAS_FILL_MODE_LOWER;
  void* handle = call.create(hip ? api::hipsolverDnCreate : api::cusolverDnCreate);
  int size = 0;
  call(hip ? api::hipsolverDnSpotrf_bufferSize : api::cusolverDnSpotrf_bufferSize, handle, lower,
       order, matrix, order, &size);
  auto* work = static_cast<float*>(device.allocate(static_cast<size_t>(size) * sizeof(float)));
  call(hip ? api::hipsolverDnSpotrf : api::cusolverDnSpotrf, handle, lower, order, matrix, order,
       work, size, info);

  Floats factor = device.download(matrix, problem.matrix.size());
  for (size_t i = 0; i < factor.size(); ++i) {
    if (i % order < i / order) factor[i] = 0;  // The upper triangle is not part of the result.
  }
  expect_close(factor, problem.factor);
  expect_close({static_cast<float>(device.download(info, 1)[0])}, {0});
  return "a Cholesky factorisation is right";
}

std::string check_sparse(const Device& device, const Vendor& call) {
  constexpr int order = 32;
  const bool hip = device.is_hip();
  const SparseProduct problem = sparse_problem(order);
  const int entries = problem.row_starts.back();
  int* rows = device.upload(problem.row_starts);
  int* columns = device.upload(problem.columns);
  float* values = device.upload(problem.values);
  float* x = device.upload(problem.vector);
  float* y = device.upload(unwritten(order));
  const int plain =
      hip ? api::kHIPSPARSE_OPERATION_NON_TRANSPOSE : api::kCUSPARSE_OPERATION_NON_TRANSPOSE;
  void* handle = call.create(hip ? api::hipsparseCreate : api::cusparseCreate);
  if (const auto classic = hip ? api::hipsparseScsrmv : api::cusparseScsrmv; call.has(classic)) {
    void* description =
        call.create(hip ? api::hipsparseCreateMatDescr : api::cusparseCreateMatDescr);
    call(classic, handle, plain, order, order, entries, &one, description, values, rows, columns, x,
         &zero, y);
  } else {
    constexpr int real = api::kCUDA_R_32F;
    constexpr int algorithm = api::kCUSPARSE_SPMV_ALG_DEFAULT;
    void* matrix = call.create(api::cusparseCreateCsr, order, order, entries, rows, columns, values,
                               api::kCUSPARSE_INDEX_32I, api::kCUSPARSE_INDEX_32I,
                               api::kCUSPARSE_INDEX_BASE_ZERO, real);
    void* from = call.create(api::cusparseCreateDnVec, order, x, real);
    void* to = call.create(api::cusparseCreateDnVec, order, y, real);
    size_t size = 0;
    call(api::cusparseSpMV_bufferSize, handle, plain, &one, matrix, from, &zero, to, real,
         algorithm, &size);
    call(api::cusparseSpMV, handle, plain, &one, matrix, from, &zero, to, real, algorithm,
         device.allocate(size));
  }
  expect_close(device.download(y, order), problem.product);
  return "a sparse product is right";
}

std::string check_random(const Device& device, const Vendor& call) {
  constexpr size_t count = 4096;
  const bool hip = device.is_hip();
  const int kind = hip ? api::kHIPRAND_RNG_PSEUDO_DEFAULT : api::kCURAND_RNG_PSEUDO_DEFAULT;
  const auto generate = [&](void* generator, float* to) {
    call(hip ? api::hiprandSetPseudoRandomGeneratorSeed : api::curandSetPseudoRandomGeneratorSeed,
         generator, 2024);
    call(hip ? api::hiprandGenerateUniform : api::curandGenerateUniform, generator, to, count);
  };
  float* on_device = device.upload(unwritten(count));
  generate(call.create(hip ? api::hiprandCreateGenerator : api::curandCreateGenerator, kind),
           on_device);
  const Floats numbers = device.download(on_device, count);
  expect_uniform(numbers);

  // The library's generator for the CPU gives the same sequence. Older hipRANDs have none.
  void* host = hip ? nullptr : call.create(api::curandCreateGeneratorHost, kind);
  if (hip && call.status(api::hiprandCreateGeneratorHost, &host, kind) != 0) {
    return "random numbers are uniform; it has no CPU generator to compare with";
  }
  Floats reference = unwritten(count);
  generate(host, reference.data());
  expect_close(numbers, reference);
  return "random numbers are uniform, and equal the CPU's";
}

}  // namespace

const std::vector<MathCheck>& math_checks() {
  static const std::vector<MathCheck> checks{
      {"cublas", check_gemm},      {"cudnn", check_cudnn},      {"cufft", check_fft},
      {"cusolver", check_solver},  {"cusparse", check_sparse},  {"curand", check_random},
      {"rocblas", check_gemm},     {"miopen", check_miopen},    {"hipfft", check_fft},
      {"hipsolver", check_solver}, {"hipsparse", check_sparse}, {"hiprand", check_random}};
  return checks;
}

}  // namespace gpuenv
