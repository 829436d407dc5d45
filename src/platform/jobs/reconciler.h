#pragma once

#include <condition_variable>
#include <list>
#include <set>
#include <thread>

#include "base/process.h"
#include "platform/platform.h"
#include "platform/settings.h"

namespace clary::platform {

// Drives the machine toward what the database says: starts a supervisor for each job that has room,
// and fails those whose supervisor is gone. A restart needs nothing more, because a supervisor is
// known by the lock that it holds and not by its process.
class Reconciler {
 public:
  explicit Reconciler(Platform& platform);

  // Looks again now. Thread-safe.
  void wake();

 private:
  void run(const std::stop_token& stop);
  // Whether any job has yet to end.
  bool reconcile();
  void refresh_settings();
  Resources reservation_of(const JobSummary& job);
  void launch(const JobSummary& job, Resources reservation);
  void remove_leftovers(const std::vector<JobSummary>& active);

  Platform& platform_;
  Settings settings_;
  // The instance type and count of each active job.
  std::map<int64_t, std::pair<std::string, int>> instances_;
  std::list<Process> supervisors_;
  // A supervisor that ends without claiming its job is not started again.
  std::set<int64_t> launched_;
  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool has_news_ = false;
  std::jthread thread_;
  std::jthread collector_;
};

}  // namespace clary::platform
