#include <cmath>
#include <utility>

#include "kernels/cpu/vector/formulas.h"

namespace clary::kernels::CLARY_ISA {
namespace {

// Adds up vectors in two chains, so that one addition need not wait for the last.
class Total {
 public:
  HWY_INLINE void add(Floats v) { even_ = std::exchange(odd_, even_ + v); }
  HWY_INLINE float mean_over(int size) const { return sum_of(even_ + odd_) / static_cast<float>(size); }

 private:
  Floats even_ = splat(0);
  Floats odd_ = splat(0);
};

template <class T>
void add_norm_row(AddNorm norm, int row, const T* x, const float* residual, int size, float* y) {
  const RowDropout dropout(norm.dropout, row);
  Total values;
  for_each_vector(size, [&](int i, int count) CLARY_INLINE_LAMBDA {
    Floats value = dropout(load(x + i, count), i);
    if (residual != nullptr) value = value + load(residual + i, count);
    values.add(value);
    store(value, y + i, count);
  });
  const Floats mean = splat(values.mean_over(size));
  Total squares;
  for_each_vector(size, [&](int i, int count) CLARY_INLINE_LAMBDA {
    const Floats centered = first_lanes(load(y + i, count) - mean, count);
    squares.add(centered * centered);
  });
  const float inverse_deviation = 1 / std::sqrt(squares.mean_over(size) + norm.epsilon);
  if (norm.normalized) *norm.inverse_deviations.row(row) = inverse_deviation;
  for_each_vector(size, [&](int i, int count) CLARY_INLINE_LAMBDA {
    const Floats normalized = (load(y + i, count) - mean) * splat(inverse_deviation);
    if (norm.normalized) store(normalized, norm.normalized.row(row) + i, count);
    store(hn::MulAdd(normalized, load(norm.gain + i, count), load(norm.bias + i, count)), y + i, count);
  });
}

void add_norm(const AddNorm& norm, View x, View residual, View y) {
  parallel_ranges(x.rows, rows_per_task(x.cols), [&](int first, int end) {
    with_element(x, [&]<class T>(T) {
      for (int r = first; r < end; ++r)
        add_norm_row(norm, r, x.row<T>(r), residual ? residual.row(r) : nullptr, x.cols, y.row(r));
    });
  });
}

// Also adds the row's share to the sums for the gain and the bias.
template <class T>
void add_norm_backward_row(AddNorm norm, int row, const float* upstream, AddNormGradients gradients,
                           Output gain_sum, Output bias_sum) {
  const int size = norm.normalized.cols;
  const float* normalized = norm.normalized.row(row);
  Total slopes;
  Total alignments;
  for_each_vector(size, [&](int i, int count) CLARY_INLINE_LAMBDA {
    const Floats incoming = load(upstream + i, count);
    const Floats aligned = incoming * load(normalized + i, count);
    const Floats gain = load(norm.gain + i, count);
    slopes.add(incoming * gain);
    alignments.add(aligned * gain);
    store_or_add(aligned, gain_sum.view.row(0) + i, count, gain_sum.accumulate);
    store_or_add(incoming, bias_sum.view.row(0) + i, count, bias_sum.accumulate);
  });
  const Floats mean_slope = splat(slopes.mean_over(size));
  const Floats mean_alignment = splat(alignments.mean_over(size));
  const Floats inverse_deviation = splat(*norm.inverse_deviations.row(row));
  const RowDropout dropout(norm.dropout, row);
  const Output residual = gradients.residual;
  for_each_vector(size, [&](int i, int count) CLARY_INLINE_LAMBDA {
    const Floats centered = hn::MulSub(load(upstream + i, count), load(norm.gain + i, count), mean_slope);
    const Floats gradient =
        hn::NegMulAdd(load(normalized + i, count), mean_alignment, centered) * inverse_deviation;
    if (residual.view) store_or_add(gradient, residual.view.row(row) + i, count, residual.accumulate);
    if (gradients.x) store(dropout(gradient, i), gradients.x.row<T>(row) + i, count);
  });
}

void add_norm_backward(const AddNorm& norm, View y_gradient, const AddNormGradients& gradients) {
  constexpr int grain = 32;
  const int size = y_gradient.cols;
  View partial_sums{nullptr, Type::f32, divide_up(y_gradient.rows, grain), 2 * size};
  partial_sums.data = shared_scratch(partial_sums.bytes());
  parallel_ranges(y_gradient.rows, grain, [&](int first, int end) {
    const View gain_sum = partial_sums.block(first / grain, 1, 0, size);
    const View bias_sum = partial_sums.block(first / grain, 1, size, size);
    with_element(gradients.x, [&]<class T>(T) {
      for (int r = first; r < end; ++r) {
        add_norm_backward_row<T>(norm, r, y_gradient.row(r), gradients, {gain_sum, r > first},
                                 {bias_sum, r > first});
      }
    });
  });
  if (gradients.gain.view) sum_rows(partial_sums.col_range(0, size), gradients.gain);
  if (gradients.bias.view) sum_rows(partial_sums.col_range(size, size), gradients.bias);
}

}  // namespace

void add_norm_kernels(Kernels& table) {
  table.add_norm = add_norm;
  table.add_norm_backward = add_norm_backward;
}

}  // namespace clary::kernels::CLARY_ISA
