#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace clary {

// Since 1970, in UTC.
using Milliseconds = int64_t;

Milliseconds now_in_milliseconds();

// With the conversions of strftime, to the second.
std::string format_time(Milliseconds time, const char* format = "%FT%TZ");
// Nothing unless the whole text matches. %S and %T take fractions, and %Ez an offset.
std::optional<Milliseconds> parse_time(std::string_view text, const char* format = "%FT%TZ");

}  // namespace clary
