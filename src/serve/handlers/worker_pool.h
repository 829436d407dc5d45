#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "serve/backend.h"
#include "serve/handlers/worker.h"

namespace clary::serve {

// One model's Python workers, with their queue. Each has a thread that starts it, passes it calls
// and replaces it. There are none until it is scaled.
class WorkerPool final : public Backend {
 public:
  // `files` owns the model's folder.
  WorkerPool(std::string name, Kind kind, Launch launch, LoadOptions options,
             std::shared_ptr<const void> files);
  // Drops the calls that are left.
  ~WorkerPool() override;

  Kind kind() const override { return kind_; }
  bool answers(Dialect dialect) const override { return dialect == Dialect::toolkit; }
  BackendState state() const override;
  void submit(Call call) override;
  void scale(int workers, bool wait) override;

 private:
  struct Job {
    Call call;
    std::string fields;
    Stopwatch stopwatch;
    // To workers that were already dead.
    int offers = 0;
  };
  struct Slot {
    WorkerState worker{};
    bool running = false;
    std::jthread thread;
  };
  using Lock = std::unique_lock<std::mutex>;

  // These five need the lock.
  bool is_needed(const Slot& slot) const;
  bool is_healthy() const;
  bool is_settled() const;
  bool has_room();
  void set_wanted(int workers);

  void supervise(Slot& slot);
  bool run_worker(Slot& slot);
  std::optional<Job> next_job(const Slot& slot, const Worker& worker);
  void run_job(Job job, Slot& slot, Worker& worker);
  void note_failed_start(const Slot& slot, const std::string& reason);

  const std::string name_;
  const Kind kind_;
  const Launch launch_;
  const LoadOptions options_;
  const std::shared_ptr<const void> files_;

  mutable std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable changed_;
  std::deque<Job> queue_;
  size_t queued_bytes_ = 0;
  size_t running_jobs_ = 0;
  Stopwatch since_sweep_;
  int wanted_ = 0;
  bool stopping_ = false;
  // Callers of `scale` that will report a failed start themselves.
  int waiters_ = 0;
  int64_t failed_starts_ = 0;
  int failed_starts_in_a_row_ = 0;
  std::string last_failure_;
  // Last, so that the threads end first.
  std::deque<Slot> slots_;
};

}  // namespace clary::serve
