#pragma once

// Small problems for the GPU, with their answers worked out on the CPU. Inputs are small whole
// numbers, so that reduced-precision units give the exact answer too.

#include <string>
#include <vector>

#include "selftest/api.hpp"

namespace gpuenv {

using Floats = std::vector<float>;

// A fixed, uneven sequence of numbers from -3 to 3.
Floats sample(size_t count, unsigned seed);

// Throws, naming the first element that differs. NaN differs from everything.
void expect_close(const Floats& got, const Floats& wanted);
// A buffer for results, which fails every comparison until the GPU has written it.
Floats unwritten(size_t count);

// Square and column-major.
Floats matrix_product(const Floats& a, const Floats& b, size_t order);

// One channel, a 3 by 3 filter, no padding; cross-correlation, as deep learning has it.
Floats convolution(const Floats& image, size_t side, const Floats& filter);

// Both are pairs of real and imaginary parts.
Floats fourier_transform(const Floats& signal);

struct Cholesky {
  Floats matrix;
  Floats factor;  // Lower triangular.
};
Cholesky cholesky_problem(size_t order);

struct SparseProduct {
  std::vector<int> row_starts;
  std::vector<int> columns;
  Floats values;
  Floats vector;
  Floats product;
};
SparseProduct sparse_problem(size_t order);

// Throws unless the numbers lie in (0, 1] with about the mean and the spread of a uniform law.
void expect_uniform(const Floats& numbers);

}  // namespace gpuenv
