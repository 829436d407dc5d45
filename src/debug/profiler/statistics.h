#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace clary::debug::profiling {

// The value at `share` of the way through them in order; 0 if there are none.
double quantile(std::vector<double> values, double share);

// Any number of values that are not negative, in bounded memory.
class Distribution {
 public:
  void add(double value);

  int64_t count() const { return count_; }
  double sum() const { return sum_; }
  double mean() const { return count_ > 0 ? sum_ / static_cast<double>(count_) : 0; }
  double max() const { return max_; }
  // To within 1%.
  double quantile(double share) const;

 private:
  std::map<int, int64_t> bins_;
  int64_t count_ = 0;
  double sum_ = 0;
  double max_ = 0;
};

// A curve of a few hundred points, however many are added: neighbours are averaged.
class Curve {
 public:
  struct Point {
    double x = 0;
    double y = 0;
    double count = 0;
  };

  void add(double x, double y);
  const std::vector<Point>& points() const { return points_; }

 private:
  std::vector<Point> points_;
  double count_per_point_ = 1;
};

struct Measure {
  Distribution values;
  Curve curve;

  void add(double x, double y) {
    values.add(y);
    curve.add(x, y);
  }
};

}  // namespace clary::debug::profiling
