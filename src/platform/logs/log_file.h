#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/process.h"
#include "base/time.h"

// A stream's file has a line for each event: 13 digits of time, a space, and the message with 0xFF,
// which UTF-8 never uses, for each line break. Times never fall, so it is its own index.
namespace clary::platform {

inline constexpr size_t max_event_bytes = 256 * 1024;

struct LogEvent {
  Milliseconds time = 0;
  std::string message;
};

// Appends events, whose messages are valid UTF-8. One that is older than the file's last takes that
// one's time. A failed write adds nothing. Several processes may append to one file.
void append_events(const fs::path& file, std::span<const LogEvent> events, bool sync);

// The events that were whole when it was opened. Positions are in bytes, and always start an event.
class LogReader {
 public:
  // A missing file is an empty stream.
  explicit LogReader(const fs::path& file);

  int64_t end() const { return end_; }
  // Of the first event at or after the time.
  int64_t position_of(Milliseconds time) const;
  // Of the event that holds the byte.
  int64_t start_of_event(int64_t byte) const;
  Milliseconds time_at(int64_t position) const;
  // Of the event `count` before `position`, or a later one to stay within `bytes` and after `floor`.
  int64_t step_back(int64_t position, int count, int64_t bytes, int64_t floor) const;

  // Reads the event at `position` and moves past it.
  LogEvent read(int64_t& position);

 private:
  std::string bytes_at(int64_t first, int64_t count) const;

  Descriptor file_;
  int64_t end_ = 0;
  std::string buffer_;
  int64_t buffer_start_ = 0;
};

}  // namespace clary::platform
