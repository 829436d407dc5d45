#pragma once

#include <memory>
#include <span>

#include "kernels/view.h"

namespace clary::nn {

using kernels::Type;
using kernels::View;

class Gradient;

// A matrix with no gaps between its rows. Copies share the memory and the gradient.
struct Tensor : View {
  std::shared_ptr<void> storage;
  // Set when the backward pass should find this tensor's gradient.
  std::shared_ptr<Gradient> gradient;

  static Tensor uninitialized(int rows, int cols, Type type = Type::f32);
  static Tensor zeros(int rows, int cols, Type type = Type::f32);

  std::span<float> floats() const { return {row(0), size()}; }
  void require_gradient();
};

// Holds memory only from the first write until it is taken.
class Gradient {
 public:
  explicit Gradient(const View& of) : shape_(of) {}

  // For a kernel that writes every element: the first one overwrites, the others add.
  kernels::Output output();
  // For a kernel that adds to some elements.
  View zero_filled();

  // Empty if nothing was written.
  const Tensor& value() const { return value_; }
  Tensor take();

 private:
  View shape_;
  Tensor value_;
};

}  // namespace clary::nn
