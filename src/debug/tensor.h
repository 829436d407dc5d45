#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace clary::debug {

// What a tensor is to its model.
enum class Role {
  weight,
  bias,
  gradient,
  loss,
  metric,
  relu_input,
  relu_output,
  tanh_input,
  sigmoid_input,
  activation,
  input,
  label,
  prediction
};

inline constexpr std::array<std::string_view, 13> role_names{
    "weight",     "bias",          "gradient",   "loss",  "metric", "relu_input", "relu_output",
    "tanh_input", "sigmoid_input", "activation", "input", "label",  "prediction"};

enum class DataType { f32, f64, f16, bf16, i32, i64, u8, boolean };

// Each is an InputError if there is none.
Role role_named(std::string_view name);
DataType type_named(std::string_view name);

// Row-major values that belong to someone else.
struct TensorView {
  DataType type = DataType::f32;
  std::vector<int64_t> shape;
  std::string_view bytes;
  // Of an activation: the axis of its features. Negative counts from the last.
  int unit_axis = -1;

  // An InputError if the shape does not fit the bytes.
  size_t count() const;
  bool is_whole_numbers() const { return type >= DataType::i32; }
  double at(size_t index) const;
  // Fills `values` from `first` on.
  void read(size_t first, size_t count, float* values) const;
};

template <class T>
TensorView view_of(DataType type, std::vector<int64_t> shape, const T* values, size_t count) {
  return {type, std::move(shape), {reinterpret_cast<const char*>(values), count * sizeof(T)}};
}

}  // namespace clary::debug
