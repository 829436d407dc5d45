#pragma once

#include <csignal>
#include <string>
#include <string_view>
#include <vector>

namespace clary::cli {

// Writes a result to standard output; an Error if it cannot.
void print_line(std::string_view line);

// In aligned columns.
void print_table(const std::vector<std::vector<std::string>>& rows);

// Without the control characters through which a job's output could drive the terminal.
std::string printable(std::string_view text);

std::string url_of(const std::string& host, int port);

// Holds SIGINT and SIGTERM back, in this thread and in those that it starts afterwards.
class StopSignals {
 public:
  StopSignals();

  // For a stretch in which a signal should simply end the process.
  void allow(bool allowed) const;
  // Until one arrives. The next then ends the process.
  void wait() const;

 private:
  sigset_t signals_{};
};

}  // namespace clary::cli
