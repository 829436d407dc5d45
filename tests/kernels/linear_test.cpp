#include <numbers>

#include "kernels/matrix.h"

namespace clary::kernels {
namespace {

INSTANTIATE_TEST_SUITE_P(Cpu, KernelTest,
                         testing::ValuesIn(runnable_cpu_kernels().begin(), runnable_cpu_kernels().end()),
                         testing::PrintToStringParamName());

double activate(Activation activation, double x) {
  switch (activation) {
    case Activation::gelu:
      return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Activation::gelu_tanh:
      return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
    case Activation::relu:
      return std::max(x, 0.0);
    case Activation::tanh:
      return std::tanh(x);
    default:
      return x;
  }
}

Activation any_activation() { return static_cast<Activation>(any_between(0, 4)); }

struct Sizes {
  int rows;
  int inputs;
  int outputs;
};

// Small, or large in one direction: enough for several row blocks, depth chunks or panels.
Sizes any_sizes() {
  const int large = any_between(0, 3);
  return {any_between(1, large == 0 ? 420 : 14), any_between(1, large == 1 ? 1700 : 40),
          any_between(1, large == 2 ? 420 : 20)};
}

template <class Term>
double sum_of(int count, const Term& term) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += term(i);
  return sum;
}

struct alignas(64) CacheLine {
  std::byte bytes[64];
};

TEST_P(KernelTest, LinearMatchesItsDefinition) {
  check([](const Kernels& kernels) {
    Random random = any_random();
    const Sizes n = any_sizes();
    const Matrix x = Matrix::random(random, n.rows, n.inputs, any_float_type());
    const Matrix weights = Matrix::random(random, n.outputs, n.inputs, any_float_type());
    const Matrix bias = Matrix::random(random, 1, n.outputs);
    Linear layer{weights, nullptr, bias.row(0), any_float_precision(), any_activation()};
    std::vector<CacheLine> packed(kernels.packed_bytes(weights, layer.precision) / sizeof(CacheLine));
    if (any_between(0, 1) == 1) {
      kernels.pack(weights, layer.precision, packed.data());
      layer.packed = packed.data();
    }
    const Matrix y(n.rows, n.outputs, layer.precision == Precision::fp32 ? Type::f32 : Type::bf16);
    const Matrix preactivation = y.copy();
    kernels.linear(layer, x, y, preactivation);

    const auto expected = [&](int r, int c) {
      return bias(0, c) + sum_of(n.inputs, [&](int k) { return x(r, k) * weights(c, k); });
    };
    RC_ASSERT(worst_error(preactivation, expected) < tolerance_of(y.type));
    RC_ASSERT(worst_error(y, [&](int r, int c) { return activate(layer.activation, preactivation(r, c)); }) <
              2 * tolerance_of(y.type));
  });
}

struct Int8Layer {
  Int8Layer(Random& random, int inputs, int outputs)
      : weights(Matrix::random(random, outputs, inputs, Type::i8)),
        by_input(Matrix::random(random, 2, inputs)),
        by_output(Matrix::random(random, 2, outputs)) {}

  Linear linear() const {
    return {weights,         nullptr,          by_output.row(0),
            Precision::int8, Activation::none, {by_input.row(0), by_input.row(1), by_output.row(1)}};
  }

  Matrix weights;
  Matrix by_input;
  Matrix by_output;
};

TEST_P(KernelTest, Int8LinearIsWithinTheRoundingOfItsInputs) {
  check([](const Kernels& kernels) {
    Random random = any_random();
    const Sizes n = any_sizes();
    const Matrix x = Matrix::random(random, n.rows, n.inputs, any_float_type());
    const Int8Layer layer(random, n.inputs, n.outputs);
    const Matrix y(n.rows, n.outputs);
    kernels.linear(layer.linear(), x, y, {});

    // Inputs span at most -2 to 2, so each is off by at most half a step of 4 / 254. The errors are
    // independent, and by Hoeffding's bound their sum stays within six of these deviations.
    for (int r = 0; r < n.rows; ++r) {
      for (int c = 0; c < n.outputs; ++c) {
        const auto weight = [&](int k) { return layer.weights(c, k) * layer.by_output(1, c); };
        const double expected = layer.by_output(0, c) + sum_of(n.inputs, [&](int k) {
                                  return (x(r, k) * layer.by_input(0, k) + layer.by_input(1, k)) * weight(k);
                                });
        const double deviation =
            2.0 / 254 * std::sqrt(sum_of(n.inputs, [&](int k) { return weight(k) * weight(k); }));
        RC_ASSERT(std::abs(y(r, c) - expected) <= 6 * deviation + 1e-6);
      }
    }
  });
}

TEST_P(KernelTest, Int8SumsDoNotSaturate) {
  constexpr int inputs = 4096;
  Random random(0);
  Int8Layer layer(random, inputs, 2);
  Matrix x(1, inputs);
  for (int k = 0; k < inputs; ++k) {
    x.set(0, k, 254);
    for (const int i : {0, 1}) {
      layer.weights.set(i, k, i == 0 ? 127 : -127);
      layer.by_input.set(i, k, i == 0 ? 1 : 0);
      layer.by_output.set(i, k % 2, i == 0 ? 0 : 1);
    }
  }
  const Matrix y(1, 2);
  GetParam().linear(layer.linear(), x, y, {});
  EXPECT_EQ(y(0, 0), 254.0 * 127 * inputs);
  EXPECT_EQ(y(0, 1), -254.0 * 127 * inputs);
}

// Whole inputs that span 0 to 254 are their own levels, so nothing is rounded.
TEST_P(KernelTest, Int8SumsAreExactForAnyWeights) {
  check([](const Kernels& kernels) {
    Random random = any_random();
    const Sizes n{any_between(1, 150), any_between(1, 300), any_between(1, 140)};
    Int8Layer layer(random, n.inputs, n.outputs);
    Matrix x(n.rows, n.inputs);
    for (int k = 0; k < n.inputs; ++k) {
      for (int r = 0; r < n.rows; ++r) x.set(r, k, k == 0 ? 254 : static_cast<float>(random.next() % 255));
      for (const int i : {0, 1}) layer.by_input.set(i, k, i == 0 ? 1 : 0);
    }
    for (int c = 0; c < n.outputs; ++c) {
      for (const int i : {0, 1}) layer.by_output.set(i, c, i == 0 ? 0 : 1);
    }
    const Matrix y(n.rows, n.outputs);
    kernels.linear(layer.linear(), x, y, {});
    RC_ASSERT(worst_error(y, [&](int r, int c) {
                return sum_of(n.inputs, [&](int k) { return x(r, k) * layer.weights(c, k); });
              }) == 0);
  });
}

TEST_P(KernelTest, ARowOfALinearLayerIsTheSameAloneAsInABatch) {
  check([](const Kernels& kernels) {
    Random random = any_random();
    const Sizes n = any_sizes();
    Matrix x(n.rows, n.inputs);
    std::generate_n(x.row(0), x.size(), [&] { return random.symmetric(); });
    const Int8Layer int8(random, n.inputs, n.outputs);
    const Matrix weights = Matrix::random(random, n.outputs, n.inputs);
    Linear layer = any_between(0, 1) == 0
                       ? int8.linear()
                       : Linear{weights, nullptr, int8.by_output.row(0), any_float_precision()};
    layer.activation = Activation::gelu;
    const Matrix together(n.rows, n.outputs);
    const Matrix alone(1, n.outputs);
    const int chosen = any_between(0, n.rows - 1);
    kernels.linear(layer, x, together, {});
    kernels.linear(layer, x.row_range(chosen, 1), alone, {});
    RC_ASSERT(worst_error(alone, [&](int, int c) { return together(chosen, c); }) == 0);
  });
}

TEST_P(KernelTest, LinearGradientsMatchTheirDefinitions) {
  check([](const Kernels& kernels) {
    Random random = any_random();
    const Sizes n = any_sizes();
    const Precision precision = any_float_precision();
    const double kept = any_between(0, 1);
    const Matrix x = Matrix::random(random, n.rows, n.inputs, any_float_type());
    const Matrix weights = Matrix::random(random, n.outputs, n.inputs);
    const Matrix upstream = Matrix::random(random, n.rows, n.outputs, any_float_type());
    const Matrix bias = Matrix::random(random, 1, n.outputs);
    // Each gradient starts as a copy of its tensor, which it must add to or overwrite.
    const std::vector<Matrix> gradients{x, weights, bias};
    kernels.linear_input_gradient({weights, nullptr, nullptr, precision}, upstream,
                                  {gradients[0], kept == 1});
    kernels.linear_weight_gradient(precision, x, upstream, {gradients[1], kept == 1});
    kernels.sum_rows(upstream, {gradients[2], kept == 1});

    const auto of_x = [&](int r, int k) {
      return kept * x(r, k) + sum_of(n.outputs, [&](int c) { return upstream(r, c) * weights(c, k); });
    };
    const auto of_weights = [&](int c, int k) {
      return kept * weights(c, k) + sum_of(n.rows, [&](int r) { return upstream(r, c) * x(r, k); });
    };
    const auto of_bias = [&](int, int c) {
      return kept * bias(0, c) + sum_of(n.rows, [&](int r) { return upstream(r, c); });
    };
    RC_ASSERT(worst_error(gradients[0], of_x) < tolerance_of(x.type));
    RC_ASSERT(worst_error(gradients[1], of_weights) < tolerance_of(Type::f32));
    RC_ASSERT(worst_error(gradients[2], of_bias) < tolerance_of(Type::f32));
  });
}

TEST_P(KernelTest, ActivationSlopesMatchFiniteDifferences) {
  check([](const Kernels& kernels) {
    Random random = any_random();
    const Activation activation = any_activation();
    const Matrix upstream = Matrix::random(random, any_between(1, 5), any_between(1, 70), any_float_type());
    Matrix x = upstream;
    for (int i = 0; i < static_cast<int>(x.size()); ++i)
      x.set(i / x.cols, i % x.cols, 12 * random.symmetric());
    const Matrix gradient = upstream.copy();
    kernels.activation_backward(activation, x, gradient);
    constexpr double step = 1e-7;
    const auto expected = [&](int r, int c) {
      return upstream(r, c) * (activate(activation, x(r, c) + step) - activate(activation, x(r, c) - step)) /
             (2 * step);
    };
    RC_ASSERT(worst_error(gradient, expected) < tolerance_of(x.type));
  });
}

}  // namespace
}  // namespace clary::kernels
