#pragma once

#include <vector>

#include "kernels/kernels.h"
#include "nn/tensor.h"

namespace clary::nn {

// AdamW with clipping by the global norm, as torch.optim.AdamW and clip_grad_norm_ define them.
class AdamW {
 public:
  struct Parameter {
    Tensor value;
    float weight_decay;
    Tensor mean;
    Tensor variance;
  };

  // A `max_gradient_norm` of 0 turns clipping off.
  AdamW(const kernels::Kernels& kernels, float max_gradient_norm)
      : kernels_(kernels), max_gradient_norm_(max_gradient_norm) {}

  // Makes `value` trainable.
  void add(Tensor& value, float weight_decay);

  // Applies and frees the gradients; `step` counts from 1. Returns their norm before clipping, and
  // changes no weight if that is not finite.
  double update(int64_t step, float learning_rate);

  const std::vector<Parameter>& parameters() const { return parameters_; }

 private:
  const kernels::Kernels& kernels_;
  float max_gradient_norm_;
  std::vector<Parameter> parameters_;
};

}  // namespace clary::nn
