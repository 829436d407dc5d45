#include "data/events/spelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

#include "data/values.h"

namespace clary::data {
namespace {

using namespace std::string_view_literals;

constexpr double none = std::numeric_limits<double>::quiet_NaN();
constexpr size_t most_exact_digits = 15;

bool is_among(std::string_view text, std::span<const std::string_view> lower_case) {
  const auto lowered = [](char byte) { return byte >= 'A' && byte <= 'Z' ? byte + ('a' - 'A') : byte; };
  return std::ranges::any_of(
      lower_case, [&](std::string_view word) { return std::ranges::equal(text, word, {}, lowered); });
}

bool remove_prefix(std::string_view& text, std::span<const std::string_view> prefixes) {
  const auto found = std::ranges::find_if(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
  if (found != prefixes.end()) text.remove_prefix(found->size());
  return found != prefixes.end();
}

constexpr std::array spaces{" "sv, "\u00A0"sv, "\u202F"sv, "'"sv};
constexpr std::array units{"$"sv, "€"sv, "£"sv, "¥"sv, "₹"sv, "%"sv};

// Leaves the digits and their marks, and returns the sign.
double remove_sign_and_unit(std::string_view& text) {
  constexpr std::array minus{"-"sv, "−"sv};
  if (!text.empty() && is_digit(text.front()) && is_digit(text.back())) return 1;
  if (text.starts_with('+')) text.remove_prefix(1);
  bool is_negative = remove_prefix(text, minus);
  if (remove_prefix(text, units)) {
    remove_prefix(text, spaces);
    is_negative = is_negative || remove_prefix(text, minus);
  }
  for (const auto& suffixes : {std::span<const std::string_view>(units), {spaces}}) {
    const auto found = std::ranges::find_if(suffixes, [&](auto suffix) { return text.ends_with(suffix); });
    if (found != suffixes.end()) text.remove_suffix(found->size());
  }
  return is_negative ? -1 : 1;
}

double unsigned_number(std::string_view text, char decimal_mark, char group_mark) {
  std::array<char, 64> plain;
  if (text.empty() || text.size() > plain.size()) return none;
  char* end = plain.data();
  for (bool is_first = true;; is_first = false) {
    const size_t digits = std::ranges::find_if_not(text, is_digit) - text.begin();
    end = std::copy_n(text.begin(), digits, end);
    text.remove_prefix(digits);
    const bool goes_on =
        !text.empty() && text[0] != decimal_mark &&
        (remove_prefix(text, std::array{std::string_view(&group_mark, 1)}) || remove_prefix(text, spaces));
    // India groups by two, apart from the last three.
    const bool fits = is_first ? !goes_on || (digits >= 1 && digits <= 3 && plain[0] != '0')
                               : digits == 3 || (digits == 2 && goes_on && group_mark == ',');
    if (!fits) return none;
    if (!goes_on) break;
  }
  if (text.starts_with(decimal_mark)) {
    *end++ = '.';
    text.remove_prefix(1);
  } else if (end == plain.data() || text.starts_with('.')) {
    return none;
  }
  end = std::ranges::copy(text, end).out;
  double value = 0;
  const auto [stop, error] = std::from_chars(plain.data(), end, value);
  return error == std::errc() && stop == end ? value : none;
}

}  // namespace

bool is_missing_label(std::string_view text) {
  constexpr std::array spellings{"na"sv,  "n/a"sv,  "#n/a"sv, "<na>"sv,   "nan"sv,
                                 "nat"sv, "null"sv, "\\n"sv,  "(null)"sv, "?"sv};
  return text.empty() || (!is_digit(text.back()) && is_among(text, spellings));
}

bool is_missing(std::string_view text) {
  constexpr std::array spellings{"none"sv, "nil"sv, "-"sv, "--"sv, "."sv};
  return is_missing_label(text) || (!is_digit(text.back()) && is_among(text, spellings));
}

Reading read_number(std::string_view text) {
  const double sign = remove_sign_and_unit(text);
  const double with_point = sign * unsigned_number(text, '.', ',');
  if (std::ranges::all_of(text, is_digit)) return {with_point};
  return {with_point, sign * unsigned_number(text, ',', '.')};
}

bool looks_like_code(std::string_view text) {
  return text.size() > 1 && (text[0] == '0' || text.size() > most_exact_digits) &&
         std::ranges::all_of(text, is_digit);
}

Reading read_instant(std::string_view text) {
  // As Unix times, these twelve digits would be milliseconds in 1976.
  const bool may_be_compact_date = text.size() == 8 || text.size() == 14 ||
                                   (text.size() == 12 && (text.starts_with("19") || text.starts_with("20")));
  double seconds = read_number(text).under(false);
  if (std::isnan(seconds) || (may_be_compact_date && std::ranges::all_of(text, is_digit)))
    return read_date(text);
  // From 1973 to 5138, in which the units cannot be taken for each other.
  if (seconds < 1e8 || seconds >= 1e20) return {};
  while (seconds >= 1e11) seconds /= 1000;
  return {seconds};
}

std::string category_key(std::string_view text) {
  const bool is_plain =
      text.size() <= most_exact_digits && text.find_first_not_of("0123456789.,-") == text.npos;
  const Reading number = is_plain ? read_number(text) : Reading{};
  if (!number) return comparable(text);
  const double value = number.under(false);
  if (!number.is_ambiguous() && value == std::floor(value)) return fmt::format("{:.0f}", value);
  // Not by value: the versions 1.1 and 1.10 differ.
  std::string key(text);
  std::ranges::replace(key, ',', '.');
  return key;
}

}  // namespace clary::data
