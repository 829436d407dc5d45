#include "debug/selection.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/unicode.h"

namespace clary::debug {

void Selection::add_pattern(const std::string& pattern) {
  const auto compiled = std::make_shared<RE2>(pattern, RE2::Quiet);
  if (!compiled->ok()) throw InputError("{} is not a valid RE2 pattern: {}", pattern, compiled->error());
  patterns.push_back(compiled);
}

void Selection::add_patterns(const std::string& list) {
  std::string pattern;
  int depth = 0;
  for (const char letter : list) {
    if (!pattern.ends_with('\\'))
      depth += std::string_view("([{").find(letter) != std::string::npos   ? 1
               : std::string_view(")]}").find(letter) != std::string::npos ? -1
                                                                           : 0;
    if (letter != ',' || depth > 0) {
      pattern += letter;
    } else {
      add_patterns(std::exchange(pattern, {}));
    }
  }
  if (!trim(pattern).empty()) add_pattern(std::string(trim(pattern)));
}

std::vector<std::string> Selection::pattern_texts() const {
  std::vector<std::string> texts;
  texts.reserve(patterns.size());
  for (const auto& pattern : patterns) texts.push_back(pattern->pattern());
  return texts;
}

bool Selection::matches(const std::string& name, Role role,
                        std::span<const std::string> its_collections) const {
  return roles.contains(role) || names.contains(name) ||
         std::ranges::any_of(
             its_collections,
             [&](const std::string& collection) { return collections.contains(collection); }) ||
         std::ranges::any_of(patterns,
                             [&](const auto& pattern) { return RE2::PartialMatch(name, *pattern); });
}

}  // namespace clary::debug
