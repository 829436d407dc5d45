#include "debug/profiler/statistics.h"

#include <algorithm>
#include <cmath>

namespace clary::debug::profiling {
namespace {

constexpr double bins_per_e = 100;
constexpr double smallest = 1e-9;
constexpr size_t max_points = 400;

Curve::Point merged(const Curve::Point& left, const Curve::Point& right) {
  const double count = left.count + right.count;
  return {std::lerp(left.x, right.x, right.count / count), std::lerp(left.y, right.y, right.count / count),
          count};
}

}  // namespace

double quantile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  const auto chosen = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, chosen);
  return *chosen;
}

void Distribution::add(double value) {
  ++bins_[static_cast<int>(std::lround(bins_per_e * std::log(std::max(value, smallest))))];
  ++count_;
  sum_ += value;
  max_ = std::max(max_, value);
}

double Distribution::quantile(double share) const {
  int64_t rank = std::llround(share * static_cast<double>(count_ - 1));
  for (const auto& [bin, count] : bins_) {
    rank -= count;
    if (rank >= 0) continue;
    const double value = std::exp(bin / bins_per_e);
    return value < 2 * smallest ? 0 : std::min(value, max_);
  }
  return 0;
}

void Curve::add(double x, double y) {
  if (!points_.empty() && points_.back().count < count_per_point_) {
    points_.back() = merged(points_.back(), {x, y, 1});
    return;
  }
  if (points_.size() == max_points) {
    for (size_t index = 0; index < max_points / 2; ++index)
      points_[index] = merged(points_[2 * index], points_[2 * index + 1]);
    points_.resize(max_points / 2);
    count_per_point_ *= 2;
  }
  points_.push_back({x, y, 1});
}

}  // namespace clary::debug::profiling
