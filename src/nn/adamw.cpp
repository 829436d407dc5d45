#include "nn/adamw.h"

#include <algorithm>
#include <cmath>

namespace clary::nn {

void AdamW::add(Tensor& value, float weight_decay) {
  value.require_gradient();
  parameters_.push_back(
      {value, weight_decay, Tensor::zeros(value.rows, value.cols), Tensor::zeros(value.rows, value.cols)});
}

double AdamW::update(int64_t step, float learning_rate) {
  double squares = 0;
  for (const Parameter& parameter : parameters_) {
    if (const Tensor& gradient = parameter.value.gradient->value())
      squares += kernels_.sum_of_squares(gradient);
  }
  const double norm = std::sqrt(squares);
  const double scale = max_gradient_norm_ > 0 ? std::min(1.0, max_gradient_norm_ / (norm + 1e-6)) : 1;
  for (const Parameter& parameter : parameters_) {
    const Tensor gradient = parameter.value.gradient->take();
    if (!gradient || !std::isfinite(norm)) continue;
    kernels_.adamw({.learning_rate = learning_rate,
                    .weight_decay = parameter.weight_decay,
                    .gradient_scale = static_cast<float>(scale),
                    .step = step},
                   parameter.value, gradient, parameter.mean, parameter.variance);
  }
  return norm;
}

}  // namespace clary::nn
