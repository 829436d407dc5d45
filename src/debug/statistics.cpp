#include "debug/statistics.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"

namespace clary::debug {
namespace {

// The width that every CPU has.
using Floats = float __attribute__((vector_size(16)));
using Integers = int32_t __attribute__((vector_size(16)));

constexpr size_t lanes = 4;
// Short enough that sums in float lose nothing that matters.
constexpr size_t block_size = 512;

// Sums are taken about `origin`, so that a small spread about a large mean is not lost.
struct Sums {
  void add(double value) {
    if (!std::isfinite(value)) return void((std::isnan(value) ? nans : infinities) += 1);
    zeros += value == 0 ? 1 : 0;
    shifted += value - origin;
    squares += (value - origin) * (value - origin);
    absolute += std::abs(value);
    minimum = std::min(minimum, value);
    maximum = std::max(maximum, value);
  }

  // False, and nothing added, if float cannot hold the block's sums.
  bool add_block(const float* values) {
    const Floats centre = Floats{} + static_cast<float>(origin);
    Floats sum{};
    Floats square_sum{};
    Floats absolute_sum{};
    Floats least = Floats{} + INFINITY;
    Floats most = Floats{} - INFINITY;
    Integers zero_count{};
    for (size_t index = 0; index < block_size; index += lanes) {
      Floats value;
      std::memcpy(&value, values + index, sizeof value);
      sum += value - centre;
      square_sum += (value - centre) * (value - centre);
      absolute_sum += value > -value ? value : -value;
      least = value < least ? value : least;
      most = value > most ? value : most;
      zero_count -= value == 0;
    }
    const auto total = [](const auto& vector) {
      return static_cast<double>(vector[0]) + vector[1] + vector[2] + vector[3];
    };
    const bool underflows = total(absolute_sum) > 0 && total(absolute_sum) < 1e-12;
    if (underflows || !std::isfinite(total(square_sum) + total(absolute_sum))) return false;
    zeros += total(zero_count);
    shifted += total(sum);
    squares += total(square_sum);
    absolute += total(absolute_sum);
    for (size_t lane = 0; lane < lanes; ++lane) {
      minimum = std::min<double>(minimum, least[lane]);
      maximum = std::max<double>(maximum, most[lane]);
    }
    return true;
  }

  double origin = 0;
  double zeros = 0;
  double nans = 0;
  double infinities = 0;
  double shifted = 0;
  double squares = 0;
  double absolute = 0;
  double minimum = INFINITY;
  double maximum = -INFINITY;
};

// For short tensors, those that are not finite, and the rarer reductions.
double reduce_slowly(const TensorView& tensor, bool is_absolute, const std::string& operation) {
  const size_t count = tensor.count();
  const auto value_at = [&](size_t index) {
    return is_absolute || operation == "l1" ? std::abs(tensor.at(index)) : tensor.at(index);
  };
  const auto fold = [&](double total, const auto& combine) {
    for (size_t index = 0; index < count; ++index) total = combine(total, value_at(index));
    return total;
  };
  if (operation == "prod") return fold(1, std::multiplies());
  if (operation == "min")
    return fold(INFINITY, [](double least, double value) {
      return value < least || std::isnan(value) ? value : least;
    });
  if (operation == "max")
    return fold(-INFINITY,
                [](double most, double value) { return value > most || std::isnan(value) ? value : most; });
  if (operation == "l2")
    return std::sqrt(fold(0, [](double total, double value) { return total + value * value; }));
  const double sum = fold(0, std::plus());
  if (operation == "sum" || operation == "l1") return sum;
  const double mean = sum / static_cast<double>(count);
  if (operation == "mean") return mean;
  const double variance =
      fold(0, [&](double total, double value) { return total + (value - mean) * (value - mean); }) /
      static_cast<double>(count);
  return operation == "std" ? std::sqrt(variance) : variance;
}

}  // namespace

Statistics statistics_of(const TensorView& tensor) {
  const size_t count = tensor.count();
  Sums sums;
  if (count > 0 && std::abs(tensor.at(0)) < 1e18) sums.origin = static_cast<float>(tensor.at(0));
  const bool fits_float =
      tensor.type == DataType::f32 || tensor.type == DataType::f16 || tensor.type == DataType::bf16;
  std::array<float, block_size> block;
  for (size_t first = 0; first < count; first += block_size) {
    const size_t size = std::min(block_size, count - first);
    if (fits_float && size == block_size) {
      tensor.read(first, size, block.data());
      if (sums.add_block(block.data())) continue;
    }
    for (size_t index = first; index < first + size; ++index) sums.add(tensor.at(index));
  }
  Statistics statistics{static_cast<double>(count), sums.zeros, sums.nans, sums.infinities};
  const double finite = statistics.count - sums.nans - sums.infinities;
  if (finite == 0) return statistics;
  const double offset = sums.shifted / finite;
  statistics.mean = sums.origin + offset;
  statistics.abs_mean = sums.absolute / finite;
  statistics.variance =
      sums.minimum == sums.maximum ? 0 : std::max(0.0, sums.squares / finite - offset * offset);
  statistics.minimum = sums.minimum;
  statistics.maximum = sums.maximum;
  return statistics;
}

Reduction::Reduction(std::string_view name)
    : is_absolute_(name.starts_with("abs_")), operation_(name.substr(is_absolute_ ? 4 : 0)) {
  if (operation_.ends_with("_norm")) operation_.resize(operation_.size() - 5);
  constexpr std::array<std::string_view, 9> known{"min", "max",  "mean", "std", "variance",
                                                  "sum", "prod", "l1",   "l2"};
  if (std::ranges::count(known, operation_) == 0)
    throw InputError(
        "the reduction {} is not min, max, mean, std, variance, sum, prod, l1 or l2, with or without abs_",
        name);
}

std::string Reduction::name_for(const std::string& tensor) const {
  return fmt::format("smdebug/reductions/{}{}/{}", is_absolute_ ? "abs_" : "", operation_, tensor);
}

double Reduction::of(const TensorView& tensor, const Statistics& statistics) const {
  if (statistics.is_finite() && statistics.count > block_size) {
    if (operation_ == "mean") return is_absolute_ ? statistics.abs_mean : statistics.mean;
    if (operation_ == "max")
      return is_absolute_ ? std::max(statistics.maximum, -statistics.minimum) : statistics.maximum;
    if (operation_ == "min" && !is_absolute_) return statistics.minimum;
    if (operation_ == "std" && !is_absolute_) return std::sqrt(statistics.variance);
  }
  return reduce_slowly(tensor, is_absolute_, operation_);
}

}  // namespace clary::debug
