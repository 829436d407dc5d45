#include "platform/logs/log_file.h"

#include <fcntl.h>
#include <fmt/compile.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>

#include "base/error.h"

namespace clary::platform {
namespace {

constexpr int64_t time_digits = 13;
constexpr char line_break_mark = '\xFF';
constexpr int64_t small_read = 4096;

Milliseconds time_of(std::string_view line) {
  Milliseconds time = 0;
  const std::string_view digits = line.substr(0, time_digits);
  std::from_chars(digits.begin(), digits.end(), time);
  return time;
}

}  // namespace

void append_events(const fs::path& file, std::span<const LogEvent> events, bool sync) {
  const Descriptor locked = lock_file(file, true);
  const LogReader existing(file);
  Milliseconds time = existing.end() > 0 ? existing.time_at(existing.start_of_event(existing.end() - 1)) : 0;
  std::string lines;
  for (const LogEvent& event : events) {
    time = std::max(time, event.time);
    fmt::format_to(std::back_inserter(lines), FMT_COMPILE("{:013} "), time);
    lines += event.message;
    std::replace(lines.end() - std::ssize(event.message), lines.end(), '\n', line_break_mark);
    lines += '\n';
  }
  // Writing at the last whole event's end covers any part of a line that a crash left.
  bool written = true;
  for (int64_t done = 0, count = 0; written && done < std::ssize(lines); done += count) {
    count = TEMP_FAILURE_RETRY(
        pwrite(locked.get(), lines.data() + done, lines.size() - done, existing.end() + done));
    written = count > 0;
  }
  if (!written || (sync && fdatasync(locked.get()) != 0)) {
    const int reason = errno;
    std::error_code ignored;
    fs::resize_file(file, existing.end(), ignored);
    throw Error("cannot write the log: {}", std::strerror(reason));
  }
  if (existing.end() == 0) sync_directory(file.parent_path());
}

LogReader::LogReader(const fs::path& file) : file_(open(file.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!file_ && errno != ENOENT) throw Error("cannot read the log: {}", std::strerror(errno));
  if (file_) end_ = start_of_event(lseek(file_.get(), 0, SEEK_END));
}

std::string LogReader::bytes_at(int64_t first, int64_t count) const {
  std::string bytes(count, '\0');
  if (TEMP_FAILURE_RETRY(pread(file_.get(), bytes.data(), count, first)) < 0)
    throw Error("cannot read the log: {}", std::strerror(errno));
  return bytes;
}

int64_t LogReader::start_of_event(int64_t byte) const {
  while (byte > 0) {
    const int64_t first = std::max<int64_t>(0, byte - small_read);
    if (const size_t line_end = bytes_at(first, byte - first).rfind('\n'); line_end != std::string::npos)
      return first + static_cast<int64_t>(line_end) + 1;
    byte = first;
  }
  return 0;
}

Milliseconds LogReader::time_at(int64_t position) const { return time_of(bytes_at(position, time_digits)); }

int64_t LogReader::position_of(Milliseconds time) const {
  int64_t low = 0;
  int64_t high = time > 0 ? end_ : 0;
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    const int64_t start = start_of_event(middle);
    time_at(start) < time ? low = middle + 1 : high = start;
  }
  return high;
}

int64_t LogReader::step_back(int64_t position, int count, int64_t bytes, int64_t floor) const {
  if (position <= floor) return position;
  const int64_t first = start_of_event(std::max(floor, position - bytes));
  const std::string lines = bytes_at(first, position - first);
  size_t start = lines.size();
  for (; count > 0 && start > 0; --count) start = start < 2 ? 0 : lines.rfind('\n', start - 2) + 1;
  return first + static_cast<int64_t>(start);
}

LogEvent LogReader::read(int64_t& position) {
  const auto line_end = [&] {
    return position < buffer_start_ ? std::string::npos : buffer_.find('\n', position - buffer_start_);
  };
  for (int64_t size = 16 * small_read; line_end() == std::string::npos; size *= 4) {
    if (size > 64 * static_cast<int64_t>(max_event_bytes))
      throw Error("a log file is damaged at byte {}", position);
    buffer_ = bytes_at(buffer_start_ = position, std::min(size, end_ - position));
  }
  const std::string_view line =
      std::string_view(buffer_).substr(0, line_end()).substr(position - buffer_start_);
  position += std::ssize(line) + 1;
  LogEvent event{time_of(line), std::string(line.substr(std::min<size_t>(time_digits + 1, line.size())))};
  std::ranges::replace(event.message, line_break_mark, '\n');
  return event;
}

}  // namespace clary::platform
