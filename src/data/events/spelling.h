#pragma once

#include <cmath>
#include <limits>
#include <string>
#include <string_view>

// Values as people write them. All text is trimmed already.
namespace clary::data {

// A cell under the usual convention (a decimal point, the day before the month) and under the other.
// NaN where it cannot be read so.
struct Reading {
  double usual = std::numeric_limits<double>::quiet_NaN();
  double other = usual;
  // Of a time: the seconds that its zone is ahead of UTC.
  int zone = 0;

  explicit operator bool() const { return !std::isnan(usual) || !std::isnan(other); }
  bool is_ambiguous() const { return usual < other || other < usual; }
  double under(bool other_convention) const {
    return std::isnan(usual) || (other_convention && !std::isnan(other)) ? other : usual;
  }
};

inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

// Empty, NA, null, ? and the like.
bool is_missing(std::string_view text);
// "None" and "-" may well name a class.
bool is_missing_label(std::string_view text);

// Also with grouped thousands, a currency sign or a per cent sign.
Reading read_number(std::string_view text);
// Digits that name something, as in 007, or more of them than a double keeps.
bool looks_like_code(std::string_view text);

// A date with an optional time of day and zone, as seconds since 1970 in UTC.
Reading read_date(std::string_view text);
// A date, or a Unix time in seconds or a finer unit.
Reading read_instant(std::string_view text);

// Spellings of one category have one key: "Web" and "WEB", or "3" and "3.0".
std::string category_key(std::string_view text);

}  // namespace clary::data
