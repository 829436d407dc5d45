#include "train/giveaways.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/log.h"

namespace clary::train {
namespace {

// The labels of some windows: numbers, or classes as corners of a simplex.
struct Group {
  void add(int axis, double value) {
    count += 1;
    squares += value * value;
    sums[axis] += value;
  }

  double scatter() const {
    double explained = 0;
    for (const auto& [axis, sum] : sums) explained += sum * sum / count;
    return squares - explained;
  }

  double count = 0;
  double squares = 0;
  std::map<int, double> sums;
};

// Of the label's variance, by the field's class in the window's latest row.
double explained_share(const models::Config& config, const TableData& data, size_t field_index,
                       size_t label) {
  constexpr size_t enough = 50'000;
  const data::Field& field = config.table->schema.fields[field_index];
  Group all;
  std::map<int, Group> groups;
  for (size_t i = 0; i < data.windows.size(); i += 1 + data.windows.size() / enough) {
    const data::Window& window = data.windows[i];
    const float target = data.log->labels[label][window.label_row];
    if (std::isnan(target)) continue;
    const int axis = config.regression ? 0 : static_cast<int>(target);
    const double value = config.regression ? target : 1;
    for (Group* group : {&all, &groups[field.class_of(data.log->fields[field_index][window.end - 1])]})
      group->add(axis, value);
  }
  // Small groups would explain anything.
  const double freedom = all.count - static_cast<double>(groups.size());
  if (freedom < all.count / 2 || all.scatter() <= 0) return 0;
  double left = 0;
  for (const auto& [value, group] : groups) left += group.scatter();
  return 1 - (left / freedom) / (all.scatter() / (all.count - 1));
}

}  // namespace

void warn_of_giveaways(const models::Config& config, const TableData& training) {
  constexpr std::string_view advice =
      "If it is not known when a prediction is made, leave it out with --ignore-columns.";
  const data::Schema& schema = config.table->schema;
  for (size_t index = 0; index < schema.fields.size(); ++index) {
    const data::Field& field = schema.fields[index];
    const std::vector<float>& cells = training.log->fields[index];
    if (field.kind == data::Field::Kind::offset &&
        2 * std::ranges::count_if(cells, [](float cell) { return cell > 0; }) >
            std::ranges::count_if(cells, [](float cell) { return cell <= 0; })) {
      log::warning("{} often lies after its row's own time, so it may give the label away. {}",
                   data::excerpt(field.column), advice);
    }
    for (size_t label = 0; label < training.log->labels.size(); ++label) {
      if (const double share = explained_share(config, training, index, label); share >= 0.9) {
        log::warning("{} alone explains {:.0f}% of {}, so it may give the label away. {}",
                     data::excerpt(field.name()), 100 * share, data::excerpt(schema.labels[label]), advice);
      }
    }
  }
}

}  // namespace clary::train
