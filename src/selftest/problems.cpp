#include "selftest/problems.hpp"

#include <fmt/core.h>

#include <cmath>
#include <complex>
#include <numbers>

#include "base/error.hpp"

namespace gpuenv {
namespace {

Error wrong_numbers(const std::string& what) {
  return failure("wrong_numbers",
                 what +
                     ". The library does not work on this GPU, or the GPU is faulty; "
                     "plan again on this machine, and try another GPU");
}

}  // namespace

Floats sample(size_t count, unsigned seed) {
  Floats numbers(count);
  for (float& number : numbers) {
    seed = seed * 1664525U + 1013904223U;
    number = static_cast<float>((seed >> 16U) % 7) - 3;
  }
  return numbers;
}

void expect_close(const Floats& got, const Floats& wanted) {
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (std::abs(got[i] - wanted[i]) <= 2e-3F) continue;
    throw wrong_numbers(
        fmt::format("wrong result: element {} is {}, not {}", i, got[i], wanted[i]));
  }
}

// Not NaN, which some libraries would carry through a factor of zero.
Floats unwritten(size_t count) {
  Floats numbers(count, -12345.0F);
  return numbers;
}

Floats matrix_product(const Floats& a, const Floats& b, size_t order) {
  Floats c(order * order);
  for (size_t i = 0; i < c.size(); ++i) {
    for (size_t k = 0; k < order; ++k) c[i] += a[k * order + i % order] * b[i / order * order + k];
  }
  return c;
}

Floats convolution(const Floats& image, size_t side, const Floats& filter) {
  const size_t inner = side - 2;
  Floats result(inner * inner);
  for (size_t i = 0; i < result.size(); ++i) {
    for (size_t k = 0; k < 9; ++k)
      result[i] += filter[k] * image[(i / inner + k / 3) * side + i % inner + k % 3];
  }
  return result;
}

Floats fourier_transform(const Floats& signal) {
  const size_t length = signal.size() / 2;
  Floats spectrum;
  for (size_t k = 0; k < length; ++k) {
    std::complex<double> sum;
    for (size_t n = 0; n < length; ++n) {
      const double angle =
          -2 * std::numbers::pi * static_cast<double>(k * n) / static_cast<double>(length);
      sum += std::complex<double>(signal[2 * n], signal[2 * n + 1]) * std::polar(1.0, angle);
    }
    spectrum.insert(spectrum.end(),
                    {static_cast<float>(sum.real()), static_cast<float>(sum.imag())});
  }
  return spectrum;
}

Cholesky cholesky_problem(size_t order) {
  Floats factor = sample(order * order, 5);
  Floats transposed(factor.size());
  for (size_t i = 0; i < factor.size(); ++i) {
    const size_t row = i % order;
    const size_t column = i / order;
    if (row <= column) factor[i] = row == column ? 8 : 0;
    transposed[row * order + column] = factor[i];
  }
  return {matrix_product(factor, transposed, order), factor};
}

SparseProduct sparse_problem(size_t order) {
  SparseProduct problem{.row_starts = {0}, .vector = sample(order, 7), .product = Floats(order)};
  const Floats dense = sample(order * order, 6);
  for (size_t i = 0; i < dense.size(); ++i) {
    if (dense[i] > 1) {
      problem.columns.push_back(static_cast<int>(i % order));
      problem.values.push_back(dense[i]);
      problem.product[i / order] += dense[i] * problem.vector[i % order];
    }
    if (i % order == order - 1)
      problem.row_starts.push_back(static_cast<int>(problem.values.size()));
  }
  return problem;
}

void expect_uniform(const Floats& numbers) {
  double mean = 0;
  double square = 0;
  for (const double number : numbers) {
    if (!(number > 0 && number <= 1))
      throw wrong_numbers(fmt::format("wrong result: {} is not between 0 and 1", number));
    mean += number / static_cast<double>(numbers.size());
    square += number * number / static_cast<double>(numbers.size());
  }
  if (std::abs(mean - 0.5) > 0.03 || std::abs(square - mean * mean - 1.0 / 12) > 0.01) {
    throw wrong_numbers("wrong result: the numbers are not uniform");
  }
}

}  // namespace gpuenv
