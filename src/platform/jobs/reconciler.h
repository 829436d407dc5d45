#pragma once

#include <list>
#include <set>

#include "base/process.h"
#include "platform/jobs/scheduler.h"
#include "platform/loop.h"
#include "platform/platform.h"

namespace clary::platform {

// Drives the machine toward what the database says: starts a supervisor for each job that has room,
// and fails those whose supervisor is gone. A restart needs nothing more, because a supervisor is
// known by the lock that it holds and not by its process.
class Reconciler {
 public:
  Reconciler(Platform& platform, Ledger& ledger);

  // Looks again now. Thread-safe.
  void wake() { loop_.wake(); }

 private:
  // Whether any job has yet to end.
  bool reconcile();
  void refresh_settings();
  Resources reservation_of(const JobSummary& job);
  void launch(const JobSummary& job, Resources reservation);
  void remove_leftovers(const std::vector<JobSummary>& active);

  Platform& platform_;
  Ledger& ledger_;
  Settings settings_;
  // The instance type and count of each active job.
  std::map<int64_t, std::pair<std::string, int>> instances_;
  std::list<Process> supervisors_;
  // A supervisor that ends without claiming its job is not started again.
  std::set<int64_t> launched_;
  Loop loop_;
  Loop collector_;
};

}  // namespace clary::platform
