#include "data/labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "base/json.h"
#include "base/log.h"
#include "base/unicode.h"
#include "data/number.h"

namespace clary::data {
namespace {

bool marks_missing_number(std::string_view text) {
  constexpr std::array<std::string_view, 6> markers{"na", "n/a", "#n/a", "nan", "null", "\\n"};
  return std::ranges::count(markers, fold_case(text)) > 0;
}

Label typed_label(const std::string& text, ValueType type) {
  if (type == ValueType::text) return {text, to_json(json::string(text))};
  const std::optional<double> number = parse_number(text);
  const std::string name = number ? fmt::format("{}", *number) : fold_case(text);
  return {name, name};
}

// Numbers by value, then the rest by name. Equal keys are one label.
std::tuple<bool, double, std::string> sort_key(const Label& label) {
  const std::optional<double> number = parse_number(label.name);
  return {!number, number.value_or(0), fold_case(label.name)};
}

}  // namespace

int LabelSet::add(std::string_view text, ValueType type) {
  const Use unused{static_cast<int>(spellings_.size()), 0};
  Use& use = spellings_.try_emplace({std::string(text), type}, unused).first->second;
  ++use.count;
  return use.index;
}

ValueType LabelSet::type_of_untyped() const {
  size_t untyped = 0;
  size_t numbers = 0;
  size_t booleans = 0;
  size_t missing = 0;
  for (const auto& [spelling, use] : spellings_) {
    if (spelling.second != ValueType::untyped) continue;
    const std::string folded = fold_case(spelling.first);
    ++untyped;
    numbers += parse_number(folded).has_value();
    booleans += folded == "true" || folded == "false";
    missing += marks_missing_number(folded);
  }
  if (numbers > 0 && numbers + missing == untyped) return ValueType::number;
  return booleans == untyped ? ValueType::boolean : ValueType::text;
}

LabelSet::Result LabelSet::resolve() const {
  struct Member {
    Label label;
    Use use;
  };
  const ValueType table_type = type_of_untyped();
  std::map<std::tuple<bool, double, std::string>, std::vector<Member>> groups;
  for (const auto& [spelling, use] : spellings_) {
    const auto& [text, given_type] = spelling;
    const ValueType type = given_type == ValueType::untyped ? table_type : given_type;
    if (type == ValueType::number && marks_missing_number(text)) continue;
    const Label label = typed_label(text, type);
    groups[sort_key(label)].push_back({label, use});
  }

  Result result{{}, std::vector(spellings_.size(), -1)};
  for (const auto& [key, members] : groups) {
    const Label& commonest = std::ranges::max_element(members, {}, [](const Member& member) {
                               return std::pair(member.use.count, -member.use.index);
                             })->label;
    for (const auto& [label, use] : members) {
      result.label_of_spelling[use.index] = static_cast<int>(result.labels.size());
      if (label.json == commonest.json) continue;
      log::info("the label {} is read as {} (rows: {})", label.json, commonest.json, use.count);
    }
    result.labels.push_back(commonest);
  }
  return result;
}

}  // namespace clary::data
