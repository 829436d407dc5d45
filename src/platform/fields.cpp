#include "platform/fields.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/unicode.h"

namespace clary::platform {
namespace {

bool is_empty(const json::value& value) {
  return value.is_null() || value == "" || (value.is_array() && value.get_array().empty()) ||
         (value.is_object() && value.get_object().empty());
}

}  // namespace

void Fields::fail(std::string_view name, std::string_view problem) const {
  throw InputError("{}{} {}", path_, name, problem);
}

bool Fields::has(std::string_view name) const {
  return object_.contains(name) && !is_empty(object_.at(name));
}

const json::value* Fields::take(std::string_view name) {
  seen_.emplace(name);
  return has(name) ? &object_.at(name) : nullptr;
}

std::string Fields::text_of(std::string_view name, const json::value& value, size_t max_length) const {
  if (!value.is_string()) fail(name, "must be a string");
  const std::string_view text = value.get_string();
  if (static_cast<size_t>(count_code_points(text)) > max_length)
    fail(name, fmt::format("must have at most {} characters", max_length));
  return std::string(text);
}

double Fields::number_of(std::string_view name, const json::value& value) const {
  double number = value.is_number() ? value.to_number<double>() : NAN;
  if (const json::string* text = value.if_string();
      text != nullptr && std::from_chars(text->begin(), text->end(), number).ptr != text->end())
    number = NAN;
  if (!std::isfinite(number)) fail(name, "must be a finite number");
  return number;
}

std::string Fields::text(std::string_view name, size_t max_length) {
  const json::value* value = take(name);
  return value == nullptr ? "" : text_of(name, *value, max_length);
}

std::string Fields::required_text(std::string_view name, size_t max_length) {
  if (!has(name)) fail(name, "is required");
  return text(name, max_length);
}

std::string Fields::choice(std::string_view name, std::initializer_list<std::string_view> allowed) {
  std::string value = text(name);
  if (value.empty()) return std::string(*allowed.begin());
  if (std::ranges::find(allowed, value) == allowed.end())
    fail(name, fmt::format("is {}, but Clary supports only {}", value, fmt::join(allowed, ", ")));
  return value;
}

std::optional<double> Fields::number(std::string_view name) {
  const json::value* value = take(name);
  return value == nullptr ? std::nullopt : std::optional(number_of(name, *value));
}

std::optional<int64_t> Fields::integer(std::string_view name, int64_t least, int64_t most) {
  const std::optional<double> value = number(name);
  if (!value) return std::nullopt;
  if (*value != std::floor(*value) || *value < static_cast<double>(least) ||
      *value > static_cast<double>(most)) {
    fail(name, fmt::format("must be a whole number from {} to {}", least, most));
  }
  return static_cast<int64_t>(*value);
}

bool Fields::flag(std::string_view name) {
  const json::value* value = take(name);
  if (value == nullptr || *value == json::value(false) || *value == "false") return false;
  if (*value != json::value(true) && *value != "true") fail(name, "must be true or false");
  return true;
}

std::optional<Milliseconds> Fields::timestamp(std::string_view name) {
  const json::value* value = take(name);
  if (value == nullptr) return std::nullopt;
  for (const char* format : {"%FT%TZ", "%FT%T%Ez"}) {
    if (const auto time = value->is_string() ? parse_time(value->get_string(), format) : std::nullopt)
      return time;
  }
  return std::llround(1000 * std::clamp(number_of(name, *value), -1e12, 1e12));
}

Fields Fields::object(std::string_view name) {
  static const json::object empty;
  const json::value* value = take(name);
  if (value != nullptr && !value->is_object()) fail(name, "must be a structure");
  return Fields(value == nullptr ? empty : value->get_object(), fmt::format("{}{}.", path_, name));
}

const json::array& Fields::list(std::string_view name, size_t max_count) {
  static const json::array empty;
  const json::value* value = take(name);
  if (value == nullptr) return empty;
  if (!value->is_array() || value->get_array().size() > max_count)
    fail(name, fmt::format("must be a list of at most {} items", max_count));
  return value->get_array();
}

std::vector<Fields> Fields::objects(std::string_view name, size_t max_count) {
  std::vector<Fields> items;
  for (const json::value& item : list(name, max_count)) {
    if (!item.is_object()) fail(name, "must be a list of structures");
    items.emplace_back(item.get_object(), fmt::format("{}{}[{}].", path_, name, items.size()));
  }
  return items;
}

std::vector<std::string> Fields::texts(std::string_view name, size_t max_count, size_t max_length) {
  std::vector<std::string> items;
  for (const json::value& item : list(name, max_count)) items.push_back(text_of(name, item, max_length));
  return items;
}

std::vector<double> Fields::numbers(std::string_view name, size_t max_count) {
  std::vector<double> items;
  for (const json::value& item : list(name, max_count)) items.push_back(number_of(name, item));
  return items;
}

std::map<std::string, std::string> Fields::text_map(std::string_view name, size_t max_count,
                                                    size_t max_length) {
  const Fields entries = object(name);
  if (entries.object_.size() > max_count) fail(name, fmt::format("must have at most {} entries", max_count));
  std::map<std::string, std::string> items;
  for (const auto& [key, value] : entries.object_)
    items[entries.text_of("key", json::value(key), 512)] = entries.text_of(key, value, max_length);
  return items;
}

void Fields::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) seen_.emplace(name);
}

void Fields::refuse_others() const {
  for (const auto& [name, value] : object_) {
    if (!seen_.contains(std::string_view(name)) && !is_empty(value)) fail(name, "is not supported by Clary");
  }
}

}  // namespace clary::platform
