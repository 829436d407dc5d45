#pragma once

#include <memory>

#include "platform/jobs/job_spec.h"
#include "platform/logs/log_file.h"
#include "platform/platform.h"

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

}  // namespace clary::platform
