#pragma once

#include <optional>
#include <vector>

#include "platform/logs/log_file.h"
#include "platform/logs/log_store.h"

namespace clary::platform {

// CloudWatch's patterns for plain text: terms and "quoted phrases" that must all occur, ?terms of
// which one must, and -terms that must not. JSON, column and regular-expression patterns are an InputError.
class LogFilter {
 public:
  explicit LogFilter(std::string_view pattern);

  bool matches(std::string_view message) const;

 private:
  std::vector<std::string> required_;
  std::vector<std::string> alternatives_;
  std::vector<std::string> excluded_;
};

// Events are ordered by time, then stream, then position.
struct LogCursor {
  Milliseconds time = 0;
  int64_t stream = 0;
  int64_t position = 0;

  auto operator<=>(const LogCursor&) const = default;
};

struct LogMatches {
  struct Match {
    const LogStream* stream;
    int64_t position;
    LogEvent event;
  };

  std::vector<Match> matches;
  // Where to go on from, if events remain. A page may be empty, since each reads only so much.
  std::optional<LogCursor> next;
};

inline constexpr int64_t max_page_bytes = 1 << 20;

// The events of several streams from `from` until before `end`.
LogMatches search_logs(std::span<const LogStream> streams, LogCursor from, Milliseconds end,
                       const LogFilter& filter, int limit);

}  // namespace clary::platform
