#include "debug/summarizer.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "base/random.h"

namespace clary::debug {
namespace {

constexpr size_t sample_size = 1024;
constexpr size_t most_quantiles = 100;
constexpr size_t most_classified_rows = 4096;
constexpr size_t most_samples_kept = 20'000;

// At the same places each time. A stride could keep to one column.
std::vector<float> sample_of(const TensorView& tensor, size_t count) {
  std::vector<float> values(std::min(count, sample_size));
  Random places(0);
  for (size_t index = 0; index < values.size(); ++index)
    values[index] = static_cast<float>(tensor.at(count <= sample_size ? index : places.next() % count));
  return values;
}

double spread_of(std::vector<float> values) {
  std::erase_if(values, [](float value) { return !std::isfinite(value); });
  std::ranges::sort(values);
  return values.empty() ? 0
                        : static_cast<double>(values[values.size() * 19 / 20]) - values[values.size() / 20];
}

std::vector<double> change_between(std::span<const float> before, std::span<const float> after) {
  std::vector<double> change(3);
  for (size_t index = 0; index < after.size(); ++index) {
    const double step = std::abs(static_cast<double>(after[index]) - before[index]);
    change[0] += step / static_cast<double>(after.size());
    change[1] = std::max(change[1], step);
    change[2] += std::abs(before[index]) / static_cast<double>(after.size());
  }
  return change;
}

std::vector<double> unit_rates_of(const TensorView& tensor, std::pair<double, double> alive) {
  const size_t count = tensor.count();
  const auto rank = std::ssize(tensor.shape);
  const int64_t axis = tensor.unit_axis < 0 ? rank + tensor.unit_axis : tensor.unit_axis;
  if (count == 0 || rank < 2 || axis < 0 || axis >= rank) return {};
  const size_t run =
      std::accumulate(tensor.shape.begin() + axis + 1, tensor.shape.end(), size_t{1}, std::multiplies());
  std::vector<double> rates(tensor.shape[axis]);
  const double share = static_cast<double>(rates.size()) / static_cast<double>(count);
  for (size_t index = 0; index < count;) {
    for (double& rate : rates) {
      for (const size_t end = index + run; index < end; ++index) {
        const double value = tensor.at(index);
        rate += value > alive.first && value <= alive.second ? share : 0;
      }
    }
  }
  std::ranges::sort(rates);
  std::vector<double> quantiles(std::min(rates.size(), most_quantiles));
  for (size_t index = 0; index < quantiles.size(); ++index)
    quantiles[index] = rates[(2 * index + 1) * rates.size() / (2 * quantiles.size())];
  return quantiles;
}

std::vector<int64_t> classes_of(const TensorView& tensor) {
  const size_t count = tensor.count();
  if (count == 0 || tensor.shape.empty() || tensor.shape.size() > 2 ||
      static_cast<size_t>(tensor.shape[0]) > most_classified_rows)
    return {};
  std::vector<int64_t> classes(tensor.shape[0]);
  const size_t width = count / classes.size();
  for (size_t row = 0; row < classes.size(); ++row) {
    size_t best = 0;
    for (size_t column = 1; column < width; ++column)
      best = tensor.at(row * width + column) > tensor.at(row * width + best) ? column : best;
    classes[row] = width > 1 ? static_cast<int64_t>(best) : std::llround(tensor.at(row));
  }
  return classes;
}

std::vector<int64_t> frequent_of(const TensorView& tensor) {
  std::map<int64_t, int64_t> counts;
  for (size_t index = 0, count = tensor.count(); index < count; ++index)
    ++counts[std::llround(tensor.at(index))];
  std::vector<std::pair<int64_t, int64_t>> ranked(counts.begin(), counts.end());
  std::ranges::sort(ranked, std::greater(), &std::pair<int64_t, int64_t>::second);
  ranked.resize(std::min<size_t>(ranked.size(), 16));
  std::vector<int64_t> frequent;
  for (const auto& [value, count] : ranked) frequent.insert(frequent.end(), {value, count});
  return frequent;
}

}  // namespace

Summary Summarizer::summarize(const std::string& name, Role role, const TensorView& tensor) {
  Summary summary{statistics_of(tensor), name, role, {}, tensor.shape};
  Sample sample{summary, sample_of(tensor, tensor.count())};
  summary.spread = spread_of(sample.values);
  if (const auto before = samples_.find(name); before != samples_.end() &&
                                               before->second.whole.count == summary.count &&
                                               summary.is_finite() && before->second.whole.is_finite()) {
    summary.change = change_between(before->second.values, sample.values);
    if (summary.change[1] == 0 && before->second.whole != sample.whole) summary.change.clear();
  }
  if (samples_.size() < most_samples_kept || samples_.contains(name)) samples_[name] = std::move(sample);

  if (role == Role::relu_output) summary.unit_rates = unit_rates_of(tensor, {0, INFINITY});
  if (role == Role::tanh_input) summary.unit_rates = unit_rates_of(tensor, limits_.tanh);
  if (role == Role::sigmoid_input) summary.unit_rates = unit_rates_of(tensor, limits_.sigmoid);
  if (role >= Role::activation) summary.classes = classes_of(tensor);
  if (role >= Role::activation && tensor.is_whole_numbers() && summary.is_matrix() &&
      tensor.type != DataType::u8)
    summary.frequent = frequent_of(tensor);
  return summary;
}

}  // namespace clary::debug
