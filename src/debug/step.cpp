#include "debug/step.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/error.h"

namespace clary::debug {
namespace {

constexpr int format_version = 1;

constexpr std::array statistics_members{&Statistics::count,      &Statistics::zeros,   &Statistics::nans,
                                        &Statistics::infinities, &Statistics::mean,    &Statistics::abs_mean,
                                        &Statistics::variance,   &Statistics::minimum, &Statistics::maximum};
constexpr std::array window_members{&LossWindow::count, &LossWindow::weight, &LossWindow::weighted_sum,
                                    &LossWindow::jitter_sum, &LossWindow::non_finite};

// JSON has no infinity, which sums of huge values can reach.
double storable(double value) { return std::isnan(value) ? DBL_MAX : std::clamp(value, -DBL_MAX, DBL_MAX); }

template <class Object, class Members>
json::array numbers_of(const Object& object, const Members& members) {
  json::array numbers;
  for (const auto member : members) numbers.emplace_back(storable(object.*member));
  return numbers;
}

template <class Object, class Members>
void read_numbers(const json::value& numbers, Object& object, const Members& members) {
  for (size_t index = 0; index < members.size(); ++index)
    object.*members[index] = numbers.at(index).to_number<double>();
}

template <class T>
void put_list(json::object& stored, const char* key, const std::vector<T>& items) {
  if (!items.empty()) stored[key] = json::array(items.begin(), items.end());
}

template <class T>
void read_list(const json::value& stored, const char* key, std::vector<T>& items) {
  if (!stored.as_object().contains(key)) return;
  for (const json::value& item : stored.at(key).as_array()) {
    if constexpr (std::is_arithmetic_v<T>) {
      items.push_back(item.is_null() ? std::numeric_limits<T>::max() : item.to_number<T>());
    } else {
      items.emplace_back(item.as_string());
    }
  }
}

template <class Tensor, class Action>
void for_each_list(Tensor& tensor, const Action& action) {
  action("collections", tensor.collections);
  action("shape", tensor.shape);
  action("change", tensor.change);
  action("unit_rates", tensor.unit_rates);
  action("classes", tensor.classes);
  action("frequent", tensor.frequent);
}

}  // namespace

void LossWindow::add(double value, double value_weight, std::optional<double> previous) {
  if (!std::isfinite(value)) return void(non_finite += 1);
  const double jump = previous && std::isfinite(*previous) ? value - *previous : 0;
  add({1, value_weight, value_weight * value, jump * jump / 2});
}

void LossWindow::add(const LossWindow& other) {
  for (const auto member : window_members) this->*member += other.*member;
}

json::object stored_form(const Step& step) {
  json::array tensors;
  for (const Summary& tensor : step.tensors) {
    json::object stored{{"name", tensor.name},
                        {"role", role_names.at(static_cast<size_t>(tensor.role))},
                        {"statistics", numbers_of(tensor, statistics_members)},
                        {"spread", storable(tensor.spread)}};
    for_each_list(tensor, [&](const char* key, const auto& items) { put_list(stored, key, items); });
    tensors.emplace_back(std::move(stored));
  }
  json::object losses;
  for (const auto& [name, window] : step.losses) losses[name] = numbers_of(window, window_members);
  json::array confusion;
  for (const auto& [classes, count] : step.confusion)
    confusion.emplace_back(json::array{classes.first, classes.second, count});
  return {{"version", format_version},         {"step", step.global},
          {"mode", name_of(step.mode)},        {"mode_step", step.mode_step},
          {"tensors", std::move(tensors)},     {"losses", losses},
          {"confusion", std::move(confusion)}, {"facts", step.facts}};
}

Step parse_step(const json::value& stored) {
  if (stored.at("version") != format_version) throw InputError("it was written by another version of Clary");
  Step step{stored.at("step").as_int64(), mode_named(stored.at("mode").as_string()),
            stored.at("mode_step").as_int64()};
  for (const json::value& item : stored.at("tensors").as_array()) {
    Summary& tensor = step.tensors.emplace_back();
    tensor.name = item.at("name").as_string();
    tensor.role = role_named(item.at("role").as_string());
    tensor.spread = item.at("spread").to_number<double>();
    read_numbers(item.at("statistics"), tensor, statistics_members);
    for_each_list(tensor, [&](const char* key, auto& items) { read_list(item, key, items); });
  }
  for (const auto& [name, numbers] : stored.at("losses").as_object())
    read_numbers(numbers, step.losses[name], window_members);
  for (const json::value& cell : stored.at("confusion").as_array())
    step.confusion[{cell.at(0).as_int64(), cell.at(1).as_int64()}] = cell.at(2).as_int64();
  step.facts = stored.at("facts").as_object();
  return step;
}

}  // namespace clary::debug
