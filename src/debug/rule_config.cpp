#include "debug/rule_config.h"

#include <re2/re2.h>

#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/unicode.h"

namespace clary::debug {

void Parameters::fail(const std::string& name, const std::string& problem) const {
  throw InputError("{}: {} {}", owner_, name, problem);
}

bool Parameters::has(const std::string& name) {
  seen_.insert(name);
  const auto found = values_.find(name);
  return found != values_.end() && !trim(found->second).empty() && found->second != "None";
}

std::string Parameters::text(const std::string& name, const std::string& usual) {
  return has(name) ? std::string(trim(values_.at(name))) : usual;
}

std::optional<double> Parameters::number(const std::string& name) {
  if (!has(name)) return std::nullopt;
  const std::string given = text(name);
  double value = NAN;
  if (std::from_chars(given.data(), given.data() + given.size(), value).ptr != given.data() + given.size() ||
      !(std::abs(value) < 1e300))
    fail(name, fmt::format("is \"{}\", but must be a number", given));
  return value;
}

bool Parameters::flag(const std::string& name, bool usual) {
  const std::string given = fold_case(text(name, usual ? "true" : "false"));
  if (given != "true" && given != "false" && given != "1" && given != "0")
    fail(name, "must be True or False");
  return given == "true" || given == "1";
}

std::vector<std::string> Parameters::list(const std::string& name) {
  static const RE2 item(R"(([^\s,\[\]'"]+))");
  const std::string given = text(name);
  re2::StringPiece rest(given);
  std::vector<std::string> items;
  for (std::string found; RE2::FindAndConsume(&rest, item, &found);) items.push_back(found);
  return items;
}

void Parameters::refuse_others() const {
  for (const auto& [name, value] : values_) {
    if (!seen_.contains(name)) fail(name, "is not one of its parameters");
  }
}

}  // namespace clary::debug
