#include "platform/transform/json_path.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"

namespace clary::platform {

JsonPath::JsonPath(std::string text) : text_(std::move(text)) {
  static const RE2 everything(R"(\.\*|\[\s*\*\s*\])");
  static const RE2 child(R"(\.([^.\[\]]+))");
  static const RE2 slice(R"(\[\s*(-?\d{1,9})?\s*:\s*(-?\d{1,9})?\s*\])");
  static const RE2 index(R"(\s*(-?\d{1,9})\s*([,\]]))");
  static const RE2 name(R"re(\s*(?:'([^']*)'|"([^"]*)")\s*([,\]]))re");
  const auto fail = [&] {
    throw InputError("the filter {} is not valid; it may have $, .name, ['a','b'], [0,-1], [1:3] and *",
                     text_);
  };
  re2::StringPiece rest(text_);
  if (!RE2::Consume(&rest, R"(\$)")) fail();
  while (!rest.empty()) {
    Step& step = steps_.emplace_back();
    std::string first;
    std::string second;
    if (RE2::Consume(&rest, everything)) continue;
    if (RE2::Consume(&rest, child, &first)) {
      step.names = {first};
    } else if (RE2::Consume(&rest, slice, &first, &second)) {
      if (!first.empty()) step.first = std::stoll(first);
      if (!second.empty()) step.end = std::stoll(second);
    } else {
      if (!RE2::Consume(&rest, R"(\[)")) fail();
      for (std::string after; after != "]";) {
        if (step.names.empty() && RE2::Consume(&rest, index, &first, &after)) {
          step.indices.push_back(std::stoll(first));
        } else if (step.indices.empty() && RE2::Consume(&rest, name, &first, &second, &after)) {
          step.names.push_back(first + second);
        } else {
          fail();
        }
      }
    }
  }
}

json::value JsonPath::select(const json::value& value, size_t depth) const {
  if (depth == steps_.size()) return value;
  const Step& step = steps_[depth];
  if (!step.names.empty()) {
    json::object members;
    for (const std::string& name : step.names) {
      if (!value.is_object() || !value.get_object().contains(name))
        throw InputError("the filter {} finds no member \"{}\"", text_, name);
      members[name] = select(value.at(name), depth + 1);
    }
    return step.names.size() == 1 ? members.begin()->value() : members;
  }
  json::array items;
  if (value.is_object() && step.indices.empty() && step.first == 0 && step.end == INT64_MAX) {
    for (const auto& member : value.get_object()) items.push_back(select(member.value(), depth + 1));
    return items;
  }
  if (!value.is_array()) throw InputError("the filter {} needs a list", text_);
  const int64_t size = std::ssize(value.get_array());
  const auto position = [&](int64_t index) { return index < 0 ? index + size : index; };
  for (const int64_t index : step.indices) {
    if (position(index) < 0 || position(index) >= size)
      throw InputError("the filter {} finds no item {} among {}", text_, index, size);
    items.push_back(select(value.at(position(index)), depth + 1));
  }
  if (!step.indices.empty()) return items.size() == 1 ? items[0] : items;
  for (int64_t index = std::max<int64_t>(position(step.first), 0); index < std::min(position(step.end), size);
       ++index)
    items.push_back(select(value.at(index), depth + 1));
  return items;
}

}  // namespace clary::platform
