#include "compile/quantize.h"

#include <gtest/gtest.h>

#include <cmath>

namespace clary::compile {
namespace {

TEST(Quantize, KeepsOrdinaryChannelsAccurateBesideAnOutlier) {
  constexpr int width = 64;
  Random random(3);
  const auto matrix = [&](int rows, int cols) {
    nn::Tensor tensor = nn::Tensor::uninitialized(rows, cols);
    for (float& value : tensor.floats()) value = random.symmetric();
    return tensor;
  };
  const auto inputs = [&] {
    nn::Tensor x = matrix(200, width);
    for (int r = 0; r < x.rows; ++r) x.row(r)[5] = 300 + 100 * x.row(r)[5];
    return x;
  };
  const nn::Linear layer{matrix(width, width), matrix(1, width)};
  for (int r = 0; r < width; ++r) layer.weight.row(r)[5] /= 100;
  InputStatistics statistics;
  statistics.observe(inputs());

  const nn::Tensor unseen = inputs();
  for (const kernels::Kernels& kernels : kernels::runnable_cpu_kernels()) {
    nn::Pass pass(kernels, nn::Precision::fp32);
    const nn::Tensor expected = linear(pass, unseen, layer);
    const nn::Tensor actual = linear(pass, unseen, quantize(kernels, layer, statistics));
    const double error =
        std::sqrt(squared_distance(actual.floats(), expected.floats()) / static_cast<double>(actual.size()));
    // Rounding 64 well-scaled inputs and weights gives 0.015; with the outlier setting the step, 1.6.
    EXPECT_LT(error, 0.02) << kernels.name;
  }
}

}  // namespace
}  // namespace clary::compile
