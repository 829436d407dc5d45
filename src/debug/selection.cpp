#include "debug/selection.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/unicode.h"

namespace clary::debug {

NamePattern::NamePattern(std::string source) : source_(std::move(source)) {
  // The search runs within a training step, so it gives up in milliseconds.
  const std::string limited = "(*LIMIT_MATCH=100000)" + source_;
  int error = 0;
  PCRE2_SIZE position = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(limited.data()), limited.size(), 0, &error,
                            &position, nullptr),
              pcre2_code_free);
  if (code_) return;
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  throw InputError("{} is not a valid pattern: {}", source_, reinterpret_cast<const char*>(message.data()));
}

bool NamePattern::is_found_in(const std::string& name) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  return pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(name.data()), name.size(), 0, 0, match.get(),
                     nullptr) >= 0;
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
  if (!trim(pattern).empty()) patterns.emplace_back(std::string(trim(pattern)));
}

std::vector<std::string> Selection::pattern_texts() const {
  std::vector<std::string> texts;
  texts.reserve(patterns.size());
  for (const auto& pattern : patterns) texts.push_back(pattern.source());
  return texts;
}

bool Selection::matches(const std::string& name, Role role,
                        std::span<const std::string> its_collections) const {
  return roles.contains(role) || names.contains(name) ||
         std::ranges::any_of(
             its_collections,
             [&](const std::string& collection) { return collections.contains(collection); }) ||
         std::ranges::any_of(patterns, [&](const auto& pattern) { return pattern.is_found_in(name); });
}

}  // namespace clary::debug
