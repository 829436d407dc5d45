#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/random.h"
#include "kernels/kernels.h"
#include "nn/tensor.h"

namespace clary::nn {

using kernels::Activation;
using kernels::Precision;

struct Linear;

// One run of a model. A training pass applies dropout and keeps a tape; an inference pass keeps nothing.
class Pass {
 public:
  // `precision` is that of attention and of the results between products: fp32 or bf16.
  Pass(const kernels::Kernels& kernels, Precision precision)
      : kernels_(kernels), precision_(kernels.has_bf16 ? precision : Precision::fp32) {}
  Pass(const kernels::Kernels& kernels, Precision precision, Random dropout_seeds)
      : Pass(kernels, precision) {
    dropout_seeds_ = dropout_seeds;
  }

  const kernels::Kernels& kernels() const { return kernels_; }
  Precision precision() const { return precision_; }
  Type activation_type() const { return precision_ == Precision::fp32 ? Type::f32 : Type::bf16; }

  kernels::Dropout dropout(float rate) {
    return dropout_seeds_ ? kernels::Dropout{rate, static_cast<uint32_t>(dropout_seeds_->next())}
                          : kernels::Dropout{};
  }

  // Whether an op on these inputs has to record its backward step.
  template <class... Tensors>
  bool tracks(const Tensors&... inputs) const {
    return dropout_seeds_ && (... || inputs.gradient);
  }

  // step(gradient of `result`) will run in the backward pass, if anything used the result.
  template <class Step>
  void on_backward(Tensor& result, Step step) {
    result.require_gradient();
    tape_.emplace_back([gradient = result.gradient, step = std::move(step)] {
      if (const Tensor upstream = gradient->take()) step(upstream);
    });
  }

  // Replays the tape in reverse, freeing what each step kept as it goes.
  void backward() {
    for (; !tape_.empty(); tape_.pop_back()) tape_.back()();
  }

  // When set, sees the input of each linear layer.
  std::function<void(const Linear&, const Tensor&)> observe_input;

 private:
  const kernels::Kernels& kernels_;
  Precision precision_;
  std::optional<Random> dropout_seeds_;
  std::vector<std::function<void()>> tape_;
};

}  // namespace clary::nn
