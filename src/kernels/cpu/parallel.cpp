#include "kernels/cpu/parallel.h"

#include <pthread.h>

#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/machine.h"
#include "kernels/cpu/waiting.h"
#include "kernels/kernels.h"

namespace clary::kernels {
namespace {

class GrowingBuffer {
 public:
  std::byte* reserve(size_t bytes) {
    if (bytes > capacity_) {
      memory_ = map_huge_pages(2 * bytes);
      capacity_ = 2 * bytes;
    }
    return memory_.get();
  }

 private:
  std::shared_ptr<std::byte> memory_;
  size_t capacity_ = 0;
};

// Unlike an OpenMP region, a loop waits only for its tasks, never for a thread that has none, so a
// thread that has lost its core does not hold up every kernel.
class Pool {
 public:
  explicit Pool(int threads) : members_(threads) {
    for (int self = 1; self < threads; ++self) helpers_.emplace_back([this, self] { help(self); });
  }

  ~Pool() {
    stopping_ = true;
    announce();
  }

  void run(int count, size_t scratch_bytes, TaskFunction function, const void* context) {
    const std::scoped_lock one_loop_at_a_time(mutex_);
    for (Member& member : members_) member.worker = {member.scratch.reserve(scratch_bytes)};
    if (count == 1) return function(context, 0, members_[0].worker);
    function_ = function;
    context_ = context;
    unfinished_.store(count, std::memory_order_relaxed);
    const auto boundary = [&](size_t member) {
      return static_cast<int>((count * member + members_.size() - 1) / members_.size());
    };
    for (size_t i = 0; i < members_.size(); ++i) {
      members_[i].tasks.store({boundary(i), boundary(i + 1)}, std::memory_order_release);
    }
    announce();
    work(0);
    while (const int left = unfinished_.load(std::memory_order_acquire)) await_change(unfinished_, left);
  }

 private:
  struct alignas(8) Range {
    int first;
    int end;
  };

  struct alignas(128) Member {
    std::atomic<Range> tasks{Range{0, 0}};
    Worker worker;
    GrowingBuffer scratch;
  };

  void announce() {
    loop_.fetch_add(1);
    loop_.notify_all();
  }

  void help(int self) {
    // Signals are for the threads that wait for them.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (int seen = 0; !stopping_;) {
      await_change(loop_, seen);
      seen = loop_.load();
      work(self);
    }
  }

  // Thieves take from the far end, which leaves the owner the task it has prefetched.
  static int claim(std::atomic<Range>& tasks, bool own) {
    Range range = tasks.load(std::memory_order_relaxed);
    while (range.first < range.end) {
      const Range rest = own ? Range{range.first + 1, range.end} : Range{range.first, range.end - 1};
      if (tasks.compare_exchange_weak(range, rest, std::memory_order_acquire))
        return own ? range.first : rest.end;
    }
    return -1;
  }

  // The loop's fields are read only after a claim, which keeps that loop from ending.
  void work(int self) {
    int finished = 0;
    for (size_t distance = 0; distance < members_.size(); ++distance) {
      std::atomic<Range>& tasks = members_[(self + distance) % members_.size()].tasks;
      for (int task = 0; (task = claim(tasks, distance == 0)) >= 0; ++finished) {
        function_(context_, task, members_[self].worker);
      }
    }
    if (finished > 0 && unfinished_.fetch_sub(finished) == finished) unfinished_.notify_one();
  }

  std::vector<Member> members_;
  std::mutex mutex_;
  TaskFunction function_ = nullptr;
  const void* context_ = nullptr;
  alignas(128) std::atomic<int> loop_ = 0;
  alignas(128) std::atomic<int> unfinished_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::jthread> helpers_;
};

int configured_threads() {
  const char* setting = std::getenv("CLARY_THREADS");
  if (setting == nullptr) return usable_cores();
  constexpr int most = 1024;
  int threads = 0;
  if (*std::from_chars(setting, setting + std::strlen(setting), threads).ptr != '\0' || threads < 1 ||
      threads > most) {
    throw InputError("CLARY_THREADS must be a number from 1 to {}, not \"{}\"", most, setting);
  }
  return threads;
}

}  // namespace

int cpu_threads() {
  static const int threads = configured_threads();
  return threads;
}

void run_tasks(int count, size_t scratch_bytes, TaskFunction function, const void* context) {
  static Pool pool(cpu_threads());
  if (count > 0) pool.run(count, scratch_bytes, function, context);
}

std::byte* shared_scratch(size_t bytes) {
  thread_local GrowingBuffer buffer;
  return buffer.reserve(bytes);
}

}  // namespace clary::kernels
