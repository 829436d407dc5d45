#pragma once

#include <sys/types.h>

#include <set>

namespace clary::platform {

// SIGTERM for every process of a sandbox, in an order that lets a script save its model. Those that
// handle the signal get it first. The rest get it once these have ended, because a handler needs its
// data loaders alive, and the wrappers that carry its output.
class Termination {
 public:
  Termination();

  // To be called often.
  void advance();

 private:
  std::set<pid_t> present_at_start_;
  std::set<pid_t> signalled_;
  std::set<pid_t> awaited_;
};

}  // namespace clary::platform
