#include <cmath>

#include "kernels/cpu/vector/simd.h"

// The loss and the optimiser. Their tensors are f32 with no gaps between rows.
namespace clary::kernels::CLARY_ISA {
namespace {

constexpr int elements_per_task = 1 << 14;

double cross_entropy(View logits, std::span<const int> targets, float scale, View gradient) {
  double loss = 0;
  for (int r = 0; r < logits.rows; ++r) {
    const float* row = logits.row(r);
    float highest = row[0];
    for (int c = 1; c < logits.cols; ++c) highest = std::max(highest, row[c]);
    double sum = 0;
    for (int c = 0; c < logits.cols; ++c) sum += std::exp(static_cast<double>(row[c] - highest));
    const double log_total = highest + std::log(sum);
    const bool counted = targets[r] >= 0;
    if (counted) loss += log_total - row[targets[r]];
    for (int c = 0; gradient && c < logits.cols; ++c) {
      gradient.row(r)[c] =
          counted ? scale * static_cast<float>(std::exp(row[c] - log_total) - (c == targets[r])) : 0;
    }
  }
  return loss;
}

double sum_of_squares(View x) {
  const int size = static_cast<int>(x.size());
  const int tasks = divide_up(size, elements_per_task);
  auto* partial_sums = reinterpret_cast<float*>(shared_scratch(tasks * sizeof(float)));
  parallel_ranges(size, elements_per_task, [&](int first, int end) {
    Floats sum = splat(0);
    for_each_vector(end - first, [&](int i, int count) CLARY_INLINE_LAMBDA {
      const Floats value = load(x.row(0) + first + i, count);
      sum = hn::MulAdd(value, value, sum);
    });
    partial_sums[first / elements_per_task] = sum_of(sum);
  });
  double total = 0;
  for (int task = 0; task < tasks; ++task) total += partial_sums[task];
  return total;
}

void adamw(const AdamStep& step, View weights, View gradient, View mean, View variance) {
  const auto unbias = [&](double beta) { return 1 / (1 - std::pow(beta, static_cast<double>(step.step))); };
  const auto step_size = static_cast<float>(step.learning_rate * unbias(step.beta1));
  const auto deviation_gain = static_cast<float>(std::sqrt(unbias(step.beta2)));
  parallel_ranges(static_cast<int>(weights.size()), elements_per_task, [=](int first, int end) {
    for_each_vector(end - first, [=](int offset, int count) CLARY_INLINE_LAMBDA {
      const int i = first + offset;
      const Floats slope = load(gradient.row(0) + i, count) * splat(step.gradient_scale);
      Floats first_moment =
          hn::MulAdd(load(mean.row(0) + i, count), splat(step.beta1), slope * splat(1 - step.beta1));
      const Floats second_moment = hn::MulAdd(load(variance.row(0) + i, count), splat(step.beta2),
                                              slope * slope * splat(1 - step.beta2));
      // The moment of a rare token decays into the denormals, where arithmetic is very slow.
      first_moment = hn::IfThenZeroElse(hn::Abs(first_moment) < splat(1e-30F), first_moment);
      const Floats direction =
          first_moment / hn::MulAdd(hn::Sqrt(second_moment), splat(deviation_gain), splat(step.epsilon));
      const Floats decayed =
          load(weights.row(0) + i, count) * splat(1 - step.learning_rate * step.weight_decay);
      store(hn::NegMulAdd(direction, splat(step_size), decayed), weights.row(0) + i, count);
      store(first_moment, mean.row(0) + i, count);
      store(second_moment, variance.row(0) + i, count);
    });
  });
}

}  // namespace

void add_training_kernels(Kernels& table) {
  table.cross_entropy = cross_entropy;
  table.sum_of_squares = sum_of_squares;
  table.adamw = adamw;
}

}  // namespace clary::kernels::CLARY_ISA
