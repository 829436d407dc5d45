#include <algorithm>
#include <array>
#include <chrono>

#include "data/events/spelling.h"

namespace clary::data {
namespace {

using namespace std::string_view_literals;

constexpr std::array month_names{"january"sv,   "february"sv, "march"sv,    "april"sv,
                                 "may"sv,       "june"sv,     "july"sv,     "august"sv,
                                 "september"sv, "october"sv,  "november"sv, "december"sv};
constexpr std::array weekday_names{"monday"sv, "tuesday"sv,  "wednesday"sv, "thursday"sv,
                                   "friday"sv, "saturday"sv, "sunday"sv};
constexpr std::array filler_words{"t"sv,  "z"sv,  "utc"sv, "gmt"sv, "at"sv,
                                  "of"sv, "st"sv, "nd"sv,  "rd"sv,  "th"sv};

bool is_letter(char byte) { return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'; }

// Gathers the parts of a date in any order and with any separators, as no list of formats could.
class DateReader {
 public:
  explicit DateReader(std::string_view text) : rest_(text) {}

  Reading read() {
    while (!rest_.empty()) {
      const char next = rest_[0];
      // Not the hyphens of a date that follows its time.
      const bool is_zone = (next == '+' || next == '-') && may_have_zone_ &&
                           (date_parts_ == date_parts_before_clock_ || date_parts_ == date_.size());
      if (!(is_digit(next) ? read_digits() : is_letter(next) ? read_word() : is_zone ? read_zone() : skip()))
        return {};
    }
    if (half_day_ >= 0 && (clock_parts_ == 0 || clock_[0] > 12)) return {};
    if (half_day_ >= 0) clock_[0] = clock_[0] % 12 + half_day_;
    if (clock_[0] > 24 || clock_[1] > 59 || clock_[2] > 60) return {};
    const double time = clock_[0] * 3600 + clock_[1] * 60 + clock_[2] + fraction_ - zone_;
    const Reading day = read_day();
    return {day.usual + time, day.other + time, zone_};
  }

 private:
  struct Part {
    int value = 0;
    // None for a month's name.
    size_t digits = 0;
  };

  std::string_view take_while(bool (*belongs)(char)) {
    const std::string_view taken(rest_.begin(), std::ranges::find_if_not(rest_, belongs));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  static int value_of(std::string_view digits) {
    int value = 0;
    for (const char digit : digits) value = 10 * value + (digit - '0');
    return value;
  }

  bool skip() {
    // Bytes above ASCII are separators such as 年.
    const bool separates = " ,-./:"sv.find(rest_[0]) != std::string_view::npos || (rest_[0] & 0x80) != 0;
    rest_.remove_prefix(1);
    return separates;
  }

  bool add_to_date(Part part) {
    if (date_parts_ == date_.size()) return false;
    date_[date_parts_++] = part;
    return true;
  }

  bool add_to_clock(std::string_view digits) {
    date_parts_before_clock_ = date_parts_;
    may_have_zone_ |= digits.size() > 2 || rest_.starts_with(':');
    if (digits.size() > 2 && digits.size() % 2 != 0) return false;
    for (size_t i = 0; i < digits.size(); i += 2) {
      if (clock_parts_ == clock_.size()) return false;
      clock_[clock_parts_++] = value_of(digits.substr(i, 2));
    }
    is_in_clock_ = rest_.starts_with(':');
    if (clock_parts_ == clock_.size() && (rest_.starts_with('.') || rest_.starts_with(','))) {
      rest_.remove_prefix(1);
      double unit = 1;
      for (const char digit : take_while(is_digit)) fraction_ += (unit /= 10) * (digit - '0');
    }
    return true;
  }

  bool read_digits() {
    const std::string_view digits = take_while(is_digit);
    if (date_parts_ == 0 && digits.size() >= 8) {
      date_ = {{{value_of(digits.substr(0, 4)), 4},
                {value_of(digits.substr(4, 2)), 2},
                {value_of(digits.substr(6, 2)), 2}}};
      date_parts_ = date_.size();
      return add_to_clock(digits.substr(8));
    }
    if (is_in_clock_ || date_parts_ == date_.size() || (digits.size() <= 2 && rest_.starts_with(':')))
      return add_to_clock(digits);
    return digits.size() <= 4 && add_to_date({value_of(digits), digits.size()});
  }

  bool read_word() {
    std::string word(take_while(is_letter));
    for (char& letter : word) letter |= 0x20;
    if (std::ranges::count(filler_words, word) > 0) return true;
    if (word == "am" || word == "pm") {
      half_day_ = word == "pm" ? 12 : 0;
      return true;
    }
    const auto is_meant = [&](std::string_view name) { return word.size() >= 3 && name.starts_with(word); };
    const auto month = std::ranges::find_if(month_names, is_meant) - month_names.begin();
    return month < 12 ? add_to_date({static_cast<int>(month) + 1, 0})
                      : std::ranges::any_of(weekday_names, is_meant);
  }

  bool read_zone() {
    const int sign = rest_[0] == '-' ? -1 : 1;
    rest_.remove_prefix(1);
    std::string_view hours = take_while(is_digit);
    std::string_view minutes = hours.substr(std::min<size_t>(hours.size(), 2));
    hours.remove_suffix(minutes.size());
    if (rest_.starts_with(':') && skip()) minutes = take_while(is_digit);
    if (hours.empty() || minutes.size() > 2) return false;
    zone_ = sign * (value_of(hours) * 3600 + value_of(minutes) * 60);
    may_have_zone_ = false;
    return value_of(hours) <= 14;
  }

  static double midnight(Part year, Part month, Part day) {
    const int full_year = year.value + (year.digits == 4 ? 0 : year.value < 69 ? 2000 : 1900);
    const auto date = std::chrono::year(full_year) / month.value / day.value;
    if ((year.digits != 2 && year.digits != 4) || month.digits > 2 || day.digits == 0 || day.digits > 2 ||
        !date.ok())
      return Reading{}.usual;
    return std::chrono::duration<double>(std::chrono::sys_days(date).time_since_epoch()).count();
  }

  Reading read_day() const {
    const auto& [first, second, third] = date_;
    if (date_parts_ == 2 && first.digits == 4) return {midnight(first, second, {1, 1})};
    if (date_parts_ == 2 && second.digits == 4) return {midnight(second, first, {1, 1})};
    if (date_parts_ < 3) return {};
    if (first.digits == 4) return {midnight(first, second, third)};
    if (first.digits == 0) return {midnight(third, first, second)};
    if (second.digits == 0) return {midnight(third, second, first)};
    return {midnight(third, second, first), midnight(third, first, second)};
  }

  std::string_view rest_;
  std::array<Part, 3> date_;
  size_t date_parts_ = 0;
  size_t date_parts_before_clock_ = 0;
  std::array<int, 3> clock_{};
  size_t clock_parts_ = 0;
  double fraction_ = 0;
  int half_day_ = -1;
  int zone_ = 0;
  bool is_in_clock_ = false;
  bool may_have_zone_ = false;
};

}  // namespace

Reading read_date(std::string_view text) { return DateReader(text).read(); }

}  // namespace clary::data
