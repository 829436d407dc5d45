#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace clary::api {

// Nothing unless the whole text is a number from 0 up.
inline std::optional<int64_t> parse_count(std::string_view text, int base = 10) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end() || text.starts_with('-')) return std::nullopt;
  return value;
}

}  // namespace clary::api
