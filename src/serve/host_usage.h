#pragma once

#include <map>
#include <mutex>
#include <string>

namespace clary::serve {

// The machine's load, under the names and in the units of TorchServe's gauges. Thread-safe.
class HostUsage {
 public:
  // CPUUtilization covers the time since the last call.
  std::map<std::string, double> measure();

 private:
  std::mutex mutex_;
  double busy_ticks_ = 0;
  double idle_ticks_ = 0;
};

}  // namespace clary::serve
