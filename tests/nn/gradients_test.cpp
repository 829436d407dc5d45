#include <gtest/gtest.h>

#include <cmath>

#include "nn/ops.h"

namespace clary::nn {
namespace {

// Every op, with dropout on and with results that are used twice.
class SmallNetwork {
 public:
  SmallNetwork() {
    Random random(1);
    const auto parameter = [&](int rows, int cols) {
      Tensor tensor = Tensor::uninitialized(rows, cols);
      for (float& value : tensor.floats()) value = 0.6F * random.symmetric();
      tensor.require_gradient();
      return parameters.emplace_back(tensor);
    };
    table_ = parameter(5, hidden);
    qkv_ = {parameter(3 * hidden, hidden), parameter(1, 3 * hidden)};
    norm_ = {parameter(1, hidden), parameter(1, hidden), 1e-5F};
    head_ = {parameter(3, hidden), parameter(1, 3)};
  }

  double loss(const kernels::Kernels& kernels, bool backward) const {
    Pass pass(kernels, Precision::fp32, Random(7));
    Tensor x = dropout(pass, gather_rows(pass, {{table_, ids_}}), 0.2F);
    const Tensor qkv = linear(pass, x, qkv_, Activation::gelu);
    x = add_norm(pass, x, add_norm(pass, attention(pass, qkv, {offsets_, 2, false, 0.2F}), x, norm_, 0.2F),
                 norm_);
    const Tensor firsts = gather_rows(pass, {{x, std::span(offsets_).first(2)}});
    const Tensor pooled = add_norm(pass, attention(pass, qkv, {offsets_, 2, true, 0.2F}), firsts, norm_);
    const double total =
        cross_entropy(pass, linear(pass, x, head_), token_targets_) +
        cross_entropy(pass, linear(pass, pooled, head_, Activation::tanh), sequence_targets_) +
        divergence(pass, linear(pass, pooled, head_),
                   {const_cast<float*>(wanted_logits_.data()), Type::f32, 2, 3});
    if (backward) pass.backward();
    return total;
  }

  std::vector<Tensor> parameters;

 private:
  static constexpr int hidden = 6;
  std::vector<int> ids_{0, 1, 2, 1, 3, 0, 1};
  std::vector<int> offsets_{0, 4, 7};
  std::vector<int> token_targets_{0, -1, 2, 1, 1, 0, -1};
  std::vector<int> sequence_targets_{2, 0};
  std::vector<float> wanted_logits_{2, 0, -1, 0.5, 0.5, 3};
  Tensor table_;
  Linear qkv_;
  LayerNorm norm_;
  Linear head_;
};

TEST(Divergence, IsThatOfTheSoftmaxes) {
  Pass pass(kernels::cpu_kernels(), Precision::fp32);
  std::vector<float> wanted{5 + std::log(3.0F), 5};
  EXPECT_NEAR(divergence(pass, Tensor::zeros(1, 2), {wanted.data(), Type::f32, 1, 2}),
              0.75 * std::log(1.5) + 0.25 * std::log(0.5), 1e-6);
}

TEST(Gradients, MatchFiniteDifferencesOnEveryInstructionSet) {
  for (const kernels::Kernels& kernels : kernels::runnable_cpu_kernels()) {
    const SmallNetwork network;
    network.loss(kernels, true);
    for (const Tensor& parameter : network.parameters) {
      const Tensor gradient = parameter.gradient->take();
      for (size_t i = 0; i < parameter.size(); ++i) {
        constexpr float step = 0x1p-9F;
        float& value = parameter.floats()[i];
        const float original = value;
        value = original + step;
        const double above = network.loss(kernels, false);
        value = original - step;
        const double expected = (above - network.loss(kernels, false)) / (2 * step);
        value = original;
        // The loss is good to about 2^-19, which the division by the step magnifies.
        ASSERT_NEAR(gradient.floats()[i], expected, 0x1p-10 * (1 + std::abs(expected)))
            << kernels.name << ", element " << i;
      }
    }
  }
}

}  // namespace
}  // namespace clary::nn
