#pragma once

#include <deque>

#include "platform/logs/log_file.h"
#include "platform/logs/log_store.h"

namespace clary::platform {

// A sandbox's output, as a log stream.
class ProcessLog {
 public:
  ProcessLog(LogStore& logs, const std::string& group, const std::string& stream,
             std::function<void(const LogEvent&)> on_line = {});

  // Any bytes, cut anywhere.
  void write(std::string_view output);
  // Writes what is waiting in a pipe. As with read(), 0 is the end and -1 is nothing yet.
  ssize_t read_from(int descriptor);
  // A line from Clary itself. Any thread may write one.
  void note(std::string_view line);
  // Writes the last unfinished line, and waits for the disk.
  void finish();

  // As many of the last lines as fit.
  std::string tail(size_t max_bytes) const;
  void forget_tail() { last_lines_.clear(); }

 private:
  fs::path file_;
  std::function<void(const LogEvent&)> on_line_;
  std::string unfinished_;
  std::deque<std::string> last_lines_;
};

}  // namespace clary::platform
