// Stand-ins for the vendors' compilers and math libraries, which compute on the CPU. Every small
// library of the tests holds them all. They are written from the APIs' definitions, and share no
// code with the self-test's own answers.

#include <dlfcn.h>

#include <cmath>
#include <cstdint>

#include "gpus.hpp"

using standin::finish;
using standin::give;

extern "C" int nvrtcVersion(int* major, int* minor);

// The stand-in compilers read no C++. Whatever they are given, they answer with this PTX.
#ifndef KERNEL_PTX
#define KERNEL_PTX ""
#endif

namespace {

// Any handle or descriptor.
struct Object {
  int side;
  const int* rows;
  const int* columns;
  float* values;
  unsigned long long state;
  char text[4096];
};

int create(Object** object, Object value = {}) {
  *object = static_cast<Object*>(std::malloc(sizeof value));
  **object = value;
  return 0;
}

// One call of ncclAllReduce, which waits for the end of its group.
struct Share {
  const float* terms;
  float* sum;
  size_t count;
  Object* rank;  // Its side is its device, and its state the number of ranks.
};
Share shares[16];
size_t share_count = 0;
bool in_group = false;

bool lies_on(const void* pointer, int device) {
  constexpr int ordinal_attribute = 9;
  const auto ask = reinterpret_cast<int (*)(int*, int, const void*)>(
      dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuPointerGetAttribute"));
  int owner = -1;
  return ask(&owner, ordinal_attribute, pointer) == 0 && owner == device;
}

}  // namespace

extern "C" {

int cudnnCreate(Object** handle) { return create(handle) + finish(__func__); }
int curandCreateGenerator(Object** generator, int /*kind*/) {
  return create(generator, {.side = 1});
}
int curandCreateGeneratorHost(Object** generator, int /*kind*/) { return create(generator); }

int nvrtcCompileProgram(Object* program, int count, const char** options) {
  int major = 0;
  int minor = 0;
  nvrtcVersion(&major, &minor);
  const char* target = count > 0 ? std::strrchr(options[0], '_') : nullptr;
  const bool ptx = count > 0 && std::strstr(options[0], "compute_") != nullptr;
  const int version = standin::newest_ptx(major * 1000 + minor * 10);
  (void)std::snprintf(program->text, sizeof program->text, "%s.version %d.%d\n.target sm_%s\n%s",
                      ptx ? "" : "\177ELF", version / 10, version % 10,
                      target != nullptr ? target + 1 : "0", KERNEL_PTX);
  return finish(__func__);
}
int nvrtcGetPTXSize(Object* program, size_t* size) {
  return give(size, std::strlen(program->text) + 1);
}
int nvrtcGetPTX(Object* program, char* text) {
  std::memcpy(text, program->text, std::strlen(program->text) + 1);
  return 0;
}

int cublasSgemm_v2(Object* /*handle*/, int /*op_a*/, int /*op_b*/, int m, int n, int k,
                   const float* alpha, const float* a, int lda, const float* b, int ldb,
                   const float* beta, float* c, int ldc) {
  for (int column = 0; column < n; ++column) {
    for (int row = 0; row < m; ++row) {
      float sum = 0;
      for (int i = 0; i < k; ++i) sum += a[row + i * lda] * b[i + column * ldb];
      c[row + column * ldc] = *alpha * sum + *beta * c[row + column * ldc];
    }
  }
  return finish(__func__, c);
}

int cudnnSetTensor4dDescriptor(Object* tensor, int /*layout*/, int /*type*/, int /*n*/, int /*c*/,
                               int /*h*/, int w) {
  return give(&tensor->side, w);
}
int miopenSet4dTensorDescriptor(Object* tensor, int /*type*/, int /*n*/, int /*c*/, int /*h*/,
                                int w) {
  return give(&tensor->side, w);
}
int cudnnConvolutionForward(Object* /*handle*/, const float* /*alpha*/, Object* image,
                            const float* x, Object* filter, const float* w, Object* /*how*/,
                            int /*algorithm*/, void* /*work*/, size_t /*size*/,
                            const float* /*beta*/, Object* result, float* y) {
  for (int at = 0; at < result->side * result->side; ++at) {
    y[at] = 0;
    for (int r = 0; r < filter->side; ++r) {
      for (int s = 0; s < filter->side; ++s)
        y[at] += w[r * filter->side + s] *
                 x[(at / result->side + r) * image->side + at % result->side + s];
    }
  }
  return finish(__func__, y);
}
int miopenConvolutionForward(Object* handle, const float* alpha, Object* image, const float* x,
                             Object* filter, const float* w, Object* how, int algorithm,
                             const float* beta, Object* result, float* y, void* work, size_t size) {
  return cudnnConvolutionForward(handle, alpha, image, x, filter, w, how, algorithm, work, size,
                                 beta, result, y);
}

// A plan is its length.
int cufftPlan1d(int* plan, int length, int /*type*/, int /*batch*/) { return give(plan, length); }
int hipfftPlan1d(std::int64_t* plan, int length, int /*type*/, int /*batch*/) {
  return give(plan, std::int64_t{length});
}
int cufftExecC2C(int length, const float (*in)[2], float (*out)[2], int direction) {
  for (int k = 0; k < length; ++k) {
    out[k][0] = out[k][1] = 0;
    for (int n = 0; n < length; ++n) {
      const auto angle = static_cast<float>(direction * 2 * M_PI * (k * n % length) / length);
      out[k][0] += in[n][0] * std::cos(angle) - in[n][1] * std::sin(angle);
      out[k][1] += in[n][0] * std::sin(angle) + in[n][1] * std::cos(angle);
    }
  }
  return finish(__func__, out[1]);
}

int cusolverDnSpotrf(Object* /*handle*/, int /*lower*/, int n, float* a, int lda, float* /*work*/,
                     int /*size*/, int* info) {
  for (int j = 0; j < n; ++j) {
    for (int i = j; i < n; ++i) {
      for (int k = 0; k < j; ++k) a[i + j * lda] -= a[i + k * lda] * a[j + k * lda];
      a[i + j * lda] = i == j ? std::sqrt(a[i + j * lda]) : a[i + j * lda] / a[j + j * lda];
    }
  }
  *info = 0;
  return finish(__func__, a);
}

int hipsparseScsrmv(Object* /*handle*/, int /*op*/, int m, int /*n*/, int /*entries*/,
                    const float* /*alpha*/, Object* /*kind*/, const float* values, const int* rows,
                    const int* columns, const float* x, const float* /*beta*/, float* y) {
  for (int row = 0; row < m; ++row) {
    y[row] = 0;
    for (int at = rows[row]; at < rows[row + 1]; ++at) y[row] += values[at] * x[columns[at]];
  }
  return finish(__func__, y);
}
int cusparseCreateCsr(Object** matrix, std::int64_t m, std::int64_t /*n*/, std::int64_t /*entries*/,
                      int* rows, int* columns, float* values) {
  return create(matrix, {static_cast<int>(m), rows, columns, values});
}
int cusparseCreateDnVec(Object** vector, std::int64_t /*size*/, float* values) {
  return create(vector, {.values = values});
}
int cusparseSpMV(Object* handle, int op, const float* alpha, Object* a, Object* x,
                 const float* beta, Object* y) {
  hipsparseScsrmv(handle, op, a->side, 0, 0, alpha, nullptr, a->values, a->rows, a->columns,
                  x->values, beta, y->values);
  return finish(__func__, y->values);
}

int curandSetPseudoRandomGeneratorSeed(Object* generator, unsigned long long seed) {
  return give(&generator->state, seed);
}
int curandGenerateUniform(Object* generator, float* numbers, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    generator->state = generator->state * 6364136223846793005ULL + 1442695040888963407ULL;
    numbers[i] = static_cast<float>((generator->state >> 40U) + 1) / (1U << 24U);
  }
  return finish(__func__,
                generator->side == 1 ? numbers : nullptr);  // Only the GPU's may be wrong.
}

int ncclCommInitAll(Object** ranks, int count, const int* devices) {
  for (int i = 0; i < count; ++i)
    create(&ranks[i], {.side = devices[i], .state = static_cast<unsigned>(count)});
  return finish(__func__);
}
int ncclGroupStart() { return give(&in_group, true); }
int ncclAllReduce(const float* terms, float* sum, size_t count, int type, int operation,
                  Object* rank, void* /*stream*/) {
  if (type != 7 || operation != 0 || !lies_on(terms, rank->side) || !lies_on(sum, rank->side))
    return 4;
  shares[share_count++] = {terms, sum, count, rank};
  return in_group ? 0 : 5;
}
int ncclGroupEnd() {
  if (share_count == 0 || share_count != shares[0].rank->state) return 5;
  for (size_t at = 0; at < shares[0].count; ++at) {
    float sum = 0;
    for (size_t i = 0; i < share_count; ++i) sum += shares[i].terms[at];
    for (size_t i = 0; i < share_count; ++i) shares[i].sum[at] = sum;
  }
  return finish(__func__, shares[share_count - 1].sum);
}

int succeed() { return 0; }

// NOLINTNEXTLINE(bugprone-macro-parentheses): the name is being declared.
#define SAME_AS(name, original) decltype(original) name __attribute__((alias(#original)))
#define CREATES(name) \
  int name(Object** object) { return create(object); }
CREATES(cublasCreate_v2)
CREATES(cusolverDnCreate)
CREATES(cusparseCreate)
CREATES(cudnnCreateTensorDescriptor)
CREATES(cudnnCreateFilterDescriptor)
CREATES(cudnnCreateConvolutionDescriptor)
CREATES(nvrtcCreateProgram)
CREATES(hiprtcCreateProgram)
CREATES(rocblas_create_handle)
CREATES(hipsolverDnCreate)
CREATES(hipsparseCreate)
CREATES(hipsparseCreateMatDescr)
CREATES(miopenCreate)
CREATES(miopenCreateTensorDescriptor)
CREATES(miopenCreateConvolutionDescriptor)
SAME_AS(cudnnSetFilter4dDescriptor, cudnnSetTensor4dDescriptor);
SAME_AS(nvrtcGetCUBINSize, nvrtcGetPTXSize);
SAME_AS(nvrtcGetCUBIN, nvrtcGetPTX);
SAME_AS(nvrtcGetProgramLogSize, nvrtcGetPTXSize);
SAME_AS(nvrtcGetProgramLog, nvrtcGetPTX);
SAME_AS(hiprtcCompileProgram, nvrtcCompileProgram);
SAME_AS(hiprtcGetCodeSize, nvrtcGetPTXSize);
SAME_AS(hiprtcGetCode, nvrtcGetPTX);
SAME_AS(rocblas_sgemm, cublasSgemm_v2);
SAME_AS(hipfftExecC2C, cufftExecC2C);
SAME_AS(hipsolverDnSpotrf, cusolverDnSpotrf);
SAME_AS(hiprandCreateGenerator, curandCreateGenerator);
SAME_AS(hiprandCreateGeneratorHost, curandCreateGeneratorHost);
SAME_AS(hiprandSetPseudoRandomGeneratorSeed, curandSetPseudoRandomGeneratorSeed);
SAME_AS(hiprandGenerateUniform, curandGenerateUniform);
SAME_AS(cudnnSetConvolution2dDescriptor, succeed);
SAME_AS(cudnnGetConvolutionForwardWorkspaceSize, succeed);
SAME_AS(cudnnOpsInferVersionCheck, succeed);
SAME_AS(cudnnOpsTrainVersionCheck, succeed);
SAME_AS(cudnnCnnInferVersionCheck, succeed);
SAME_AS(cudnnCnnTrainVersionCheck, succeed);
SAME_AS(cudnnAdvInferVersionCheck, succeed);
SAME_AS(cudnnAdvTrainVersionCheck, succeed);
SAME_AS(cusolverDnSpotrf_bufferSize, succeed);
SAME_AS(hipsolverDnSpotrf_bufferSize, succeed);
SAME_AS(cusparseSpMV_bufferSize, succeed);
SAME_AS(miopenInitConvolutionDescriptor, succeed);
SAME_AS(miopenConvolutionForwardGetWorkSpaceSize, succeed);
SAME_AS(miopenFindConvolutionForwardAlgorithm, succeed);

}  // extern "C"
