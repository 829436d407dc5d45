#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "base/random.h"
#include "kernels/kernels.h"
#include "support/properties.h"

namespace clary::kernels {

// A matrix with memory of its own and no padding, so that a sanitizer sees any overrun.
class Matrix : public View {
 public:
  Matrix(int row_count, int col_count, Type element = Type::f32)
      : View{nullptr, element, row_count, col_count}, memory_(bytes()) {
    data = memory_.data();
  }
  Matrix(const Matrix& other) : View(other), memory_(other.memory_) { data = memory_.data(); }
  Matrix& operator=(const Matrix&) = delete;

  // Values that bf16 holds exactly, so that every precision multiplies the same numbers.
  static Matrix random(Random& random, int rows, int cols, Type type = Type::f32) {
    Matrix matrix(rows, cols, type);
    for (int r = 0; r < rows; ++r) {
      for (int c = 0; c < cols; ++c)
        matrix.set(r, c, std::round(127 * random.symmetric()) / (type == Type::i8 ? 1 : 128));
    }
    return matrix;
  }

  // For a kernel to write to.
  Matrix copy() const { return *this; }

  double operator()(int r, int c) const {
    if (type == Type::i8) return row<int8_t>(r)[c];
    return type == Type::f32 ? row(r)[c]
                             : std::bit_cast<float>(static_cast<uint32_t>(row<uint16_t>(r)[c]) << 16);
  }

  void set(int r, int c, float value) {
    if (type == Type::i8) row<int8_t>(r)[c] = static_cast<int8_t>(value);
    if (type == Type::f32) row(r)[c] = value;
    if (type == Type::bf16) row<uint16_t>(r)[c] = std::bit_cast<uint32_t>(value) >> 16;
  }

 private:
  std::vector<std::byte> memory_;
};

// The largest of |actual - expected(r, c)| / (1 + |expected(r, c)|); infinite if any is NaN.
template <class Expected>
double worst_error(const Matrix& actual, const Expected& expected) {
  double worst = 0;
  for (int r = 0; r < actual.rows; ++r) {
    for (int c = 0; c < actual.cols; ++c) {
      const double wanted = expected(r, c);
      const double error = std::abs(actual(r, c) - wanted) / (1 + std::abs(wanted));
      worst = std::isnan(error) ? INFINITY : std::max(worst, error);
    }
  }
  return worst;
}

// f32 has 24 significant bits, and loses a few over a long sum; bf16 has 8.
inline double tolerance_of(Type type) { return type == Type::f32 ? 0x1p-17 : 0x1p-8; }

// Generators that use their whole range from the first case on.
inline int any_between(int least, int most) {
  return *rc::gen::resize(100, rc::gen::inRange(least, most + 1));
}
inline Type any_float_type() { return *rc::gen::element(Type::f32, Type::bf16); }
inline Precision any_float_precision() { return *rc::gen::element(Precision::fp32, Precision::bf16); }
inline Random any_random() { return Random(any_between(0, 1 << 30)); }

// Runs each test on every instruction set that this CPU has.
class KernelTest : public testing::TestWithParam<Kernels> {
 protected:
  template <class Property>
  void check(const Property& property) {
    rc::detail::checkGTest([&] { property(GetParam()); });
  }
};

inline void PrintTo(const Kernels& kernels, std::ostream* stream) { *stream << kernels.name; }

}  // namespace clary::kernels
