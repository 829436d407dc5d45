#include "debug/tensor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/error.h"

namespace clary::debug {
namespace {

constexpr std::array<std::string_view, 8> type_names{"f32", "f64", "f16", "bf16", "i32", "i64", "u8", "bool"};
constexpr std::array<size_t, 8> type_sizes{4, 8, 2, 2, 4, 8, 1, 1};

template <class Enum, size_t size>
Enum named(const std::array<std::string_view, size>& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw InputError("{} is not a tensor's role or type", name);
  return static_cast<Enum>(found - names.begin());
}

template <class T>
T element(std::string_view bytes, size_t index) {
  T value;
  std::memcpy(&value, &bytes[index * sizeof value], sizeof value);
  return value;
}

double half_value(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  const double size =
      exponent == 31 ? (fraction == 0 ? INFINITY : NAN)
                     : std::ldexp(exponent == 0 ? fraction : fraction + 1024, std::max(exponent, 1) - 25);
  return bits >> 15 != 0 ? -size : size;
}

}  // namespace

Role role_named(std::string_view name) { return named<Role>(role_names, name); }

DataType type_named(std::string_view name) { return named<DataType>(type_names, name); }

size_t TensorView::count() const {
  const size_t held = bytes.size() / type_sizes.at(static_cast<size_t>(type));
  double expected = 1;
  for (const int64_t extent : shape) expected *= extent < 0 ? NAN : static_cast<double>(extent);
  if (expected != static_cast<double>(held))
    throw InputError("a tensor's shape does not fit its {} values", held);
  return held;
}

double TensorView::at(size_t index) const {
  switch (type) {
    case DataType::f32:
      return element<float>(bytes, index);
    case DataType::f64:
      return element<double>(bytes, index);
    case DataType::f16:
      return half_value(element<uint16_t>(bytes, index));
    case DataType::bf16:
      return std::bit_cast<float>(uint32_t{element<uint16_t>(bytes, index)} << 16);
    case DataType::i32:
      return element<int32_t>(bytes, index);
    case DataType::i64:
      return static_cast<double>(element<int64_t>(bytes, index));
    default:
      return element<uint8_t>(bytes, index);
  }
}

void TensorView::read(size_t first, size_t count, float* values) const {
  if (type == DataType::f32 && count > 0)
    return void(std::memcpy(values, &bytes[first * sizeof(float)], count * sizeof(float)));
  for (size_t index = 0; index < count; ++index) values[index] = static_cast<float>(at(first + index));
}

}  // namespace clary::debug
