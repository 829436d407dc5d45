#include "base/time.h"

#include <date/date.h>

#include <chrono>
#include <sstream>

namespace clary {

using std::chrono::milliseconds;

Milliseconds now_in_milliseconds() {
  return std::chrono::floor<milliseconds>(std::chrono::system_clock::now()).time_since_epoch().count();
}

std::string format_time(Milliseconds time, const char* format) {
  return date::format(
      format, std::chrono::floor<std::chrono::seconds>(date::sys_time<milliseconds>(milliseconds(time))));
}

std::optional<Milliseconds> parse_time(std::string_view text, const char* format) {
  std::istringstream stream{std::string(text)};
  date::sys_time<std::chrono::microseconds> time;
  if (!date::from_stream(stream, format, time) || stream.peek() != EOF) return std::nullopt;
  return std::chrono::floor<milliseconds>(time).time_since_epoch().count();
}

}  // namespace clary
