#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/json.h"
#include "debug/mode.h"
#include "debug/statistics.h"

namespace clary::debug {

// What rules need to know of a tensor.
struct Summary : Statistics {
  std::string name;
  Role role = Role::activation;
  std::vector<std::string> collections;
  std::vector<int64_t> shape;
  // From the 5th percentile to the 95th, in a sample.
  double spread = 0;
  // Since it was last summarised, in a sample: the mean and the largest change, and the mean size before.
  // Empty if it was not, or if the sample missed a change.
  std::vector<double> change;
  // Of an activation: quantiles of how often each unit is active, or not saturated.
  std::vector<double> unit_rates;
  // Of a small tensor of labels or scores: each row's class.
  std::vector<int64_t> classes;
  // Of whole numbers: the commonest, each followed by its count.
  std::vector<int64_t> frequent;

  bool is_matrix() const { return shape.size() >= 2; }
};

// Some passes' losses.
struct LossWindow {
  double count = 0;
  double weight = 0;
  double weighted_sum = 0;
  // Half the squared steps from each to the next: the noise's variance, whatever the trend.
  double jitter_sum = 0;
  // Not in the others.
  double non_finite = 0;

  void add(double value, double value_weight, std::optional<double> previous);
  void add(const LossWindow& other);
  double mean() const { return weighted_sum / weight; }
  double noise_variance() const { return jitter_sum / count; }
};

// Counts by true and predicted class.
using Confusion = std::map<std::pair<int64_t, int64_t>, int64_t>;

// A saved step, as rules see it.
struct Step {
  int64_t global = 0;
  Mode mode = Mode::train;
  int64_t mode_step = 0;
  // In the order of their use.
  std::vector<Summary> tensors;
  // Both cover the steps of this mode since they were last given; in evaluation, a whole pass.
  std::map<std::string, LossWindow> losses;
  Confusion confusion;
  // See capture_stream.h; also leak, {"seen": N, "rows": N}, and resumed.
  json::object facts;

  bool is_training() const { return mode == Mode::train || mode == Mode::global; }
};

json::object stored_form(const Step& step);
// A damaged one throws.
Step parse_step(const json::value& stored);

}  // namespace clary::debug
