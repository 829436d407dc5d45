#include "nn/tensor.h"

#include <cstring>
#include <utility>

#include "nn/memory.h"

namespace clary::nn {

Tensor Tensor::uninitialized(int rows, int cols, Type type) {
  Tensor tensor{{nullptr, type, rows, cols}};
  tensor.storage = allocate(tensor.bytes());
  tensor.data = tensor.storage.get();
  return tensor;
}

Tensor Tensor::zeros(int rows, int cols, Type type) {
  Tensor tensor = uninitialized(rows, cols, type);
  std::memset(tensor.data, 0, tensor.bytes());
  return tensor;
}

void Tensor::require_gradient() { gradient = std::make_shared<Gradient>(*this); }

kernels::Output Gradient::output() {
  const bool written = static_cast<bool>(value_);
  if (!written) value_ = Tensor::uninitialized(shape_.rows, shape_.cols, shape_.type);
  return {value_, written};
}

View Gradient::zero_filled() {
  if (!value_) value_ = Tensor::zeros(shape_.rows, shape_.cols, shape_.type);
  return value_;
}

Tensor Gradient::take() { return std::exchange(value_, {}); }

}  // namespace clary::nn
