#include "data/labels.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "base/json.h"
#include "base/log.h"
#include "data/values.h"

namespace clary::data {
namespace {

constexpr int most_warnings = 5;

bool marks_missing_number(std::string_view text) {
  constexpr std::array<std::string_view, 6> markers{"na", "n/a", "#n/a", "nan", "null", "\\n"};
  return std::ranges::count(markers, comparable(text)) > 0;
}

Label typed_label(const std::string& text, ValueType type) {
  if (type == ValueType::text) return {text, to_json(json::string(text))};
  std::string name = comparable(text);
  if (const std::optional<double> number = parse_number(name)) name = fmt::format("{}", *number);
  return {name, name};
}

// Numbers by value, then the rest by name. Equal keys are one label.
using SortKey = std::tuple<bool, double, std::string>;

SortKey sort_key(const Label& label) {
  std::string name = comparable(label.name);
  const std::optional<double> number = parse_number(name);
  return {!number, number.value_or(0), std::move(name)};
}

}  // namespace

int LabelSet::add(std::string_view text, ValueType type, Place place) {
  const int next_index = static_cast<int>(spellings_.size());
  Use& use = spellings_[{std::string(text), type}];
  if (use.count == 0) use = {next_index, 0, place.name()};
  ++use.count;
  ++rows_;
  return use.index;
}

ValueType LabelSet::type_of_untyped() const {
  int64_t numbers = 0;
  bool are_booleans = true;
  const decltype(spellings_)::value_type* non_number = nullptr;
  for (const auto& entry : spellings_) {
    const auto& [text, type] = entry.first;
    if (type != ValueType::untyped) continue;
    const std::string value = comparable(text);
    are_booleans &= value == "true" || value == "false";
    if (parse_number(value)) {
      numbers += entry.second.count;
    } else if (!marks_missing_number(value)) {
      non_number = &entry;
    }
  }
  if (numbers > 0 && non_number == nullptr) return ValueType::number;
  if (2 * numbers > rows_) {
    log::warning("{}: the label {} is not a number, so all labels are read as text",
                 non_number->second.first_place, excerpt(non_number->first.first));
  }
  return are_booleans ? ValueType::boolean : ValueType::text;
}

LabelSet::Result LabelSet::resolve() const {
  struct Member {
    Label label;
    Use use;
    std::string_view text;
  };
  const ValueType table_type = type_of_untyped();
  std::map<SortKey, std::vector<Member>> groups;
  for (const auto& [spelling, use] : spellings_) {
    const auto& [text, given_type] = spelling;
    const ValueType type = given_type == ValueType::untyped ? table_type : given_type;
    if (type == ValueType::number && marks_missing_number(text)) continue;
    const Label label = typed_label(text, type);
    groups[sort_key(label)].push_back({label, use, text});
  }

  Result result{{}, std::vector(spellings_.size(), -1)};
  // Among labels that usually repeat, one that does not is often a typing error or a row of totals.
  int warnings_left = rows_ >= 3 * std::ssize(groups) ? most_warnings : 0;
  for (const auto& [key, members] : groups) {
    if (const auto& [label, use, text] = members[0];
        members.size() == 1 && use.count == 1 && warnings_left-- > 0) {
      log::warning("{}: no other row has the label {}", use.first_place, excerpt(label.name));
    }
    const Label& commonest = std::ranges::max_element(members, {}, [](const Member& member) {
                               return std::pair(member.use.count, -member.use.index);
                             })->label;
    for (const auto& [label, use, text] : members) {
      result.label_of_spelling[use.index] = static_cast<int>(result.labels.size());
      if (label.json == commonest.json && (members.size() == 1 || text == commonest.name)) continue;
      log::info("{}: the label {} is read as {} (rows: {})", use.first_place,
                label.json == commonest.json ? text : label.json, commonest.json, use.count);
    }
    result.labels.push_back(commonest);
  }
  return result;
}

}  // namespace clary::data
