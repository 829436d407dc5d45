#include <atomic>

#include "kernels/cpu/parallel.h"
#include "kernels/matrix.h"

namespace clary::kernels {
namespace {

TEST_P(KernelTest, AddNormMatchesItsDefinition) {
  check([](const Kernels& kernels) {
    Random random = any_random();
    const Matrix x = Matrix::random(random, any_between(1, 70), any_between(1, 100), any_float_type());
    const Matrix residual = Matrix::random(random, x.rows, x.cols);
    const Matrix affine = Matrix::random(random, 2, x.cols);
    const Matrix y(x.rows, x.cols);
    constexpr float epsilon = 1e-2F;
    kernels.add_norm({affine.row(0), affine.row(1), epsilon}, x, residual, y);
    std::vector<double> means(x.rows);
    std::vector<double> variances(x.rows);
    for (int r = 0; r < x.rows; ++r) {
      for (int c = 0; c < x.cols; ++c) means[r] += (x(r, c) + residual(r, c)) / x.cols;
      for (int c = 0; c < x.cols; ++c)
        variances[r] += std::pow(x(r, c) + residual(r, c) - means[r], 2) / x.cols;
    }
    const auto expected = [&](int r, int c) {
      return (x(r, c) + residual(r, c) - means[r]) / std::sqrt(variances[r] + epsilon) * affine(0, c) +
             affine(1, c);
    };
    RC_ASSERT(worst_error(y, expected) < tolerance_of(Type::f32));
  });
}

TEST_P(KernelTest, ScatteringAddsWhereGatheringRead) {
  check([](const Kernels& kernels) {
    Random random = any_random();
    const Matrix table = Matrix::random(random, any_between(1, 6), any_between(1, 400), any_float_type());
    const auto rows =
        *rc::gen::container<std::vector<int>>(any_between(1, 30), rc::gen::inRange(0, table.rows));
    const Matrix gathered(static_cast<int>(rows.size()), table.cols);
    const Matrix sums(table.rows, table.cols);
    kernels.gather_rows(table, rows, {gathered});
    kernels.scatter_add_rows(gathered, rows, sums);
    RC_ASSERT(worst_error(gathered, [&](int r, int c) { return table(rows[r], c); }) == 0);
    RC_ASSERT(worst_error(sums, [&](int r, int c) {
                return table(r, c) * static_cast<double>(std::ranges::count(rows, r));
              }) == 0);
  });
}

TEST_P(KernelTest, DropoutDropsItsShareIndependentlyAndKeepsTheMean) {
  Matrix ones(500, 500);
  std::fill_n(ones.row(0), ones.size(), 1.0F);
  const Matrix first = ones.copy();
  const Matrix second = ones.copy();
  GetParam().dropout({0.25F, 1}, ones, {first});
  GetParam().dropout({0.25F, 2}, ones, {second});
  const auto mean = [](const auto& value) {
    double sum = 0;
    for (int i = 0; i < 499 * 499; ++i) sum += value(i / 499, i % 499);
    return sum / (499 * 499);
  };
  EXPECT_NEAR(mean([&](int r, int c) { return first(r, c) == 0; }), 0.25, 0.004);
  EXPECT_NEAR(mean(first), 1, 0.005);
  EXPECT_NEAR(mean([&](int r, int c) { return first(r, c) * second(r, c); }), 1, 0.008);
  EXPECT_NEAR(mean([&](int r, int c) { return first(r, c) * first(r + 1, c); }), 1, 0.008);
  EXPECT_NEAR(mean([&](int r, int c) { return first(r, c) * first(r, c + 1); }), 1, 0.008);
}

TEST_P(KernelTest, AdamWFollowsItsDefinition) {
  check([](const Kernels& kernels) {
    Random random = any_random();
    const Matrix before = Matrix::random(random, 1, any_between(1, any_between(0, 19) == 0 ? 40'000 : 50));
    const Matrix gradient = Matrix::random(random, 1, before.cols);
    const Matrix old_mean = Matrix::random(random, 1, before.cols);
    const Matrix weights = before.copy();
    const Matrix mean = old_mean.copy();
    const Matrix variance(1, before.cols);
    std::fill_n(variance.row(0), variance.cols, 0.5F);
    kernels.adamw({.learning_rate = 0.1F, .weight_decay = 0.2F, .gradient_scale = 0.5F, .step = 300}, weights,
                  gradient, mean, variance);
    const auto new_mean = [&](int, int i) { return 0.9 * old_mean(0, i) + 0.1 * gradient(0, i) / 2; };
    const auto new_variance = [&](int, int i) {
      return 0.999 * 0.5 + 0.001 * std::pow(gradient(0, i) / 2, 2);
    };
    const auto new_weights = [&](int, int i) {
      return before(0, i) * (1 - 0.1 * 0.2) - 0.1 * new_mean(0, i) / (1 - std::pow(0.9, 300)) /
                                                  std::sqrt(new_variance(0, i) / (1 - std::pow(0.999, 300)));
    };
    RC_ASSERT(worst_error(mean, new_mean) < tolerance_of(Type::f32));
    RC_ASSERT(worst_error(variance, new_variance) < tolerance_of(Type::f32));
    RC_ASSERT(worst_error(weights, new_weights) < tolerance_of(Type::f32));
    double squares = 0;
    for (int i = 0; i < gradient.cols; ++i) squares += std::pow(gradient(0, i), 2);
    RC_ASSERT(std::abs(kernels.sum_of_squares(gradient) - squares) <= squares * tolerance_of(Type::f32));
  });
}

TEST(ParallelFor, RunsEveryTaskOnceInLoopAfterLoop) {
  std::vector<std::atomic<int>> runs(9);
  for (int loop = 0; loop < 50'000; ++loop)
    parallel_for(loop % 10, 0, [&](int task, Worker&) { ++runs[task]; });
  for (int task = 0; task < 9; ++task) EXPECT_EQ(runs[task], 5'000 * (9 - task));
}

}  // namespace
}  // namespace clary::kernels
