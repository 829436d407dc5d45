#pragma once

#include <deque>
#include <memory>

#include "platform/jobs/job_spec.h"
#include "platform/logs/log_file.h"
#include "platform/platform.h"

namespace re2 {
class RE2;
}

namespace clary::platform {

// Finds a job's metrics in the lines of all its hosts.
class JobMetrics {
 public:
  JobMetrics(Platform& platform, int64_t job_id, const JobSpec& spec);
  ~JobMetrics();

  void scan(const LogEvent& line);
  // Stores what was found since the last call.
  void flush();

 private:
  Platform& platform_;
  int64_t job_id_;
  std::vector<std::pair<Series, std::unique_ptr<re2::RE2>>> definitions_;
  std::map<Series, Samples> samples_;
  std::map<std::string, MetricValue> latest_;
};

// One host's output, as a log stream.
class HostLog {
 public:
  HostLog(Platform& platform, const std::string& stream, JobMetrics& metrics);

  // Any bytes, cut anywhere.
  void write(std::string_view output);
  // A line from Clary itself.
  void note(std::string_view line);
  // Writes the last unfinished line, and waits for the disk.
  void finish();

  // As many of the last lines as fit.
  std::string tail(size_t max_bytes) const;
  void forget_tail() { last_lines_.clear(); }

 private:
  fs::path file_;
  JobMetrics& metrics_;
  std::string unfinished_;
  std::deque<std::string> last_lines_;
};

}  // namespace clary::platform
