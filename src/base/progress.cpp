#include "base/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "base/log.h"

namespace clary {

Progress::Progress(std::string title, int64_t total, int64_t already_done)
    : title_(std::move(title)),
      total_(std::max<int64_t>(total, 1)),
      already_done_(already_done),
      on_terminal_(isatty(STDERR_FILENO)) {}

Progress::~Progress() {
  if (on_terminal_ && shown_at_ > 0) std::fputs("\r\x1b[K", stderr);
}

void Progress::update(int64_t done, std::string_view detail) {
  const double now = running_.seconds();
  if (now - shown_at_ < (on_terminal_ ? 0.2 : 10) || done <= already_done_) return;
  shown_at_ = now;
  done = std::min(done, total_);
  const double left = now * static_cast<double>(total_ - done) / static_cast<double>(done - already_done_);
  const std::string status = fmt::format("{:3}%, {} left{}{}", 100 * done / total_, format_duration(left),
                                         detail.empty() ? "" : ", ", detail);
  if (!on_terminal_) return log::info("{} {}", title_, status);
  constexpr int bar_width = 20;
  const std::string filled(bar_width * done / total_, '#');
  // Line wrapping is off while the bar is drawn, so that a narrow terminal does not scroll.
  std::fputs(
      fmt::format("\r\x1b[?7l{} [{:-<{}}] {}\x1b[K\x1b[?7h", title_, filled, bar_width, status).c_str(),
      stderr);
}

std::string format_duration(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

}  // namespace clary
