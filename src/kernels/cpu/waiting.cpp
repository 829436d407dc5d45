#include "kernels/cpu/waiting.h"

#include <hwy/cache_control.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <utility>

namespace clary::kernels {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Since Linux 6.12, a thread with a short time slice gets its core back as it wakes, with the same share of
// it as before.
void ask_for_short_slices() {
  // The kernel's sched_attr, which glibc declares only from 2.41.
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_nanoseconds, deadline, period;
  } settings{};
  if (syscall(SYS_sched_getattr, 0, &settings, sizeof settings, 0) != 0 || settings.policy != SCHED_OTHER)
    return;
  settings.slice_nanoseconds = 100'000;
  syscall(SYS_sched_setattr, 0, &settings, 0);
}

class Crowding {
 public:
  Crowding() { ask_for_short_slices(); }

  // Whether this thread has lately been made to leave its core.
  bool is_felt() {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    if (std::exchange(preemptions_, usage.ru_nivcsw) != usage.ru_nivcsw) until_ = Clock::now() + 20ms;
    return Clock::now() < until_;
  }

 private:
  long preemptions_ = 0;
  Clock::time_point until_;
};

bool changes_within(Clock::duration patience, const std::atomic<int>& value, int old) {
  for (const auto end = Clock::now() + patience; value.load(std::memory_order_acquire) == old; hwy::Pause()) {
    if (Clock::now() > end) return false;
  }
  return true;
}

}  // namespace

void await_change(const std::atomic<int>& value, int old) {
  thread_local Crowding crowding;
  if (changes_within(10us, value, old) || (!crowding.is_felt() && changes_within(400us, value, old))) return;
  value.wait(old, std::memory_order_acquire);
}

}  // namespace clary::kernels
