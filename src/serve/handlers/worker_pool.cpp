#include "serve/handlers/worker_pool.h"

#include <algorithm>

#include "base/log.h"
#include "serve/torchserve/form.h"

namespace clary::serve {
namespace {

using namespace std::chrono_literals;

constexpr size_t max_queued_bytes = size_t{256} << 20;

std::chrono::milliseconds back_off(int failures) {
  return failures == 0 ? 0ms : std::min<std::chrono::milliseconds>(50ms * (1 << std::min(failures, 8)), 10s);
}

Outcome failure(int status, const std::string& message) {
  return {.failure = std::make_exception_ptr(RequestError(status, message))};
}

constexpr const char* unhealthy = "no worker is alive, and new ones fail to start; see the log";

}  // namespace

WorkerPool::WorkerPool(std::string name, Kind kind, Launch launch, LoadOptions options,
                       std::shared_ptr<const void> files)
    : name_(std::move(name)),
      kind_(kind),
      launch_(std::move(launch)),
      options_(std::move(options)),
      files_(std::move(files)) {}

WorkerPool::~WorkerPool() {
  {
    const Lock lock(mutex_);
    stopping_ = true;
    set_wanted(0);
  }
  // Before any slot goes, because each thread reads them all.
  for (Slot& slot : slots_) slot.thread = {};
}

bool WorkerPool::is_needed(const Slot& slot) const {
  return !stopping_ && (slot.worker.index < wanted_ || (wanted_ == 0 && !queue_.empty()));
}

bool WorkerPool::is_healthy() const {
  return failed_starts_in_a_row_ < 2 ||
         std::ranges::any_of(slots_, [](const Slot& slot) { return slot.worker.ready; });
}

bool WorkerPool::is_settled() const {
  return std::ranges::all_of(slots_, [&](const Slot& slot) {
    return slot.worker.index < wanted_ ? slot.worker.ready : !slot.running;
  });
}

bool WorkerPool::has_room() {
  const auto fits = [&] {
    return queue_.size() + running_jobs_ < options_.max_queue && queued_bytes_ < max_queued_bytes;
  };
  // Not at every refusal, which must stay cheap.
  if (!fits() && since_sweep_.seconds() > 0.1) {
    since_sweep_ = {};
    std::erase_if(queue_, [](const Job& job) { return job.call.abandoned(); });
    queued_bytes_ = 0;
    for (const Job& job : queue_) queued_bytes_ += job.call.request.body.size();
  }
  return fits();
}

BackendState WorkerPool::state() const {
  const Lock lock(mutex_);
  BackendState state{
      wanted_ == 0 || is_healthy(), wanted_, {}, queue_.size() + running_jobs_, options_.max_queue};
  for (const Slot& slot : slots_) {
    if (slot.worker.pid != 0) state.workers.push_back(slot.worker);
  }
  return state;
}

void WorkerPool::submit(Call call) {
  std::string fields = kind_ == Kind::torchserve_handler ? torchserve::flatten_form(call.request) : "";
  {
    const Lock lock(mutex_);
    if (wanted_ == 0) {
      throw RequestError(503, fmt::format("Model \"{}\" has no worker to serve inference request. Please use "
                                          "scale workers API to add workers.",
                                          name_));
    }
    if (!is_healthy()) throw RequestError(503, unhealthy);
    if (!has_room()) refuse_overload();
    queued_bytes_ += call.request.body.size();
    queue_.push_back({std::move(call), std::move(fields)});
  }
  work_arrived_.notify_one();
}

void WorkerPool::set_wanted(int workers) {
  wanted_ = workers;
  for (int index = 0; index < workers; ++index) {
    if (index == std::ssize(slots_)) slots_.emplace_back().worker.index = index;
    Slot& slot = slots_[index];
    if (!std::exchange(slot.running, true)) slot.thread = std::jthread([this, &slot] { supervise(slot); });
  }
  work_arrived_.notify_all();
  changed_.notify_all();
}

void WorkerPool::scale(int workers, bool wait) {
  Lock lock(mutex_);
  const int before = wanted_;
  const int64_t failed_before = failed_starts_;
  if (before == 0) failed_starts_in_a_row_ = 0;
  set_wanted(workers);
  if (!wait) return;
  ++waiters_;
  try {
    while (!is_settled()) {
      if (failed_starts_ > failed_before && workers > 0)
        throw InputError("the handler of {} failed to start:\n{}", name_, last_failure_);
      options_.on_wait();
      changed_.wait_for(lock, 100ms);
    }
  } catch (...) {
    --waiters_;
    set_wanted(std::min(before, workers));
    throw;
  }
  --waiters_;
}

void WorkerPool::supervise(Slot& slot) {
  for (int failures = 0;; failures = run_worker(slot) ? 0 : failures + 1) {
    Lock lock(mutex_);
    slot.worker = {.index = slot.worker.index};
    if (changed_.wait_for(lock, back_off(failures), [&] { return !is_needed(slot); })) {
      slot.running = false;
      changed_.notify_all();
      return;
    }
  }
}

// Returns whether the next may start at once.
bool WorkerPool::run_worker(Slot& slot) {
  std::optional<Worker> worker;
  try {
    Lock lock(mutex_);
    const int threads = std::max(1, kernels::cpu_threads() / std::max(1, wanted_));
    lock.unlock();
    worker.emplace(launch_, slot.worker.index, threads, [&] {
      const Lock asking(mutex_);
      return stopping_ || (!slot.worker.ready && !is_needed(slot));
    });
    lock.lock();
    slot.worker.pid = worker->pid();
    slot.worker.start_time = now_in_milliseconds();
    lock.unlock();
    worker->await_ready(options_.startup_timeout_seconds);
    lock.lock();
    slot.worker.ready = true;
    failed_starts_in_a_row_ = 0;
    changed_.notify_all();
  } catch (const WorkerLost& loss) {
    note_failed_start(slot, fmt::format("while it loaded the model, the worker {}", loss.what()));
    return false;
  } catch (const std::exception& error) {
    note_failed_start(slot, error.what());
    return false;
  }

  const Stopwatch lifetime;
  bool was_called = false;
  try {
    while (std::optional<Job> job = next_job(slot, *worker)) {
      was_called = true;
      run_job(std::move(*job), slot, *worker);
    }
    worker->finish();
    return true;
  } catch (const std::exception& loss) {
    if (const Lock lock(mutex_); is_needed(slot))
      log::warning("worker {} of {} {}; replacing it", worker->pid(), name_, loss.what());
    // A request that kills its worker must not slow the others down, but one that dies unprovoked may spin.
    return was_called || lifetime.seconds() > 1;
  }
}

std::optional<WorkerPool::Job> WorkerPool::next_job(const Slot& slot, const Worker& worker) {
  for (Lock lock(mutex_); is_needed(slot);) {
    if (queue_.empty()) {
      if (work_arrived_.wait_for(lock, 100ms) == std::cv_status::no_timeout) continue;
      if (const std::string how = worker.ending(); !how.empty())
        throw WorkerLost(WorkerLost::Cause::died, how);
      continue;
    }
    Job job = std::move(queue_.front());
    queue_.pop_front();
    queued_bytes_ -= job.call.request.body.size();
    if (job.call.abandoned()) continue;
    ++running_jobs_;
    return job;
  }
  // This thread may have been woken for a job.
  work_arrived_.notify_one();
  return std::nullopt;
}

void WorkerPool::run_job(Job job, Slot& slot, Worker& worker) {
  Outcome outcome{.queued_seconds = job.stopwatch.seconds()};
  try {
    outcome.response = worker.call(job.call.request, job.fields, options_.timeout_seconds);
  } catch (const WorkerLost& loss) {
    Lock lock(mutex_);
    --running_jobs_;
    slot.worker.ready = false;
    if (loss.cause == WorkerLost::Cause::died_before_reading && ++job.offers <= std::ssize(slots_)) {
      queued_bytes_ += job.call.request.body.size();
      queue_.push_front(std::move(job));
      work_arrived_.notify_one();
      throw;
    }
    lock.unlock();
    job.call.done(failure(loss.cause == WorkerLost::Cause::timed_out ? 504 : 500,
                          fmt::format("the handler's worker {}", loss.what())));
    throw;
  }
  {
    const Lock lock(mutex_);
    --running_jobs_;
  }
  job.call.done(outcome);
}

void WorkerPool::note_failed_start(const Slot& slot, const std::string& reason) {
  std::deque<Job> refused;
  {
    const Lock lock(mutex_);
    if (!is_needed(slot)) return;
    if (waiters_ == 0 && (failed_starts_in_a_row_ == 0 || reason != last_failure_))
      log::warning("a worker of {} failed to start, and will be tried again:\n{}", name_, reason);
    last_failure_ = reason;
    ++failed_starts_;
    ++failed_starts_in_a_row_;
    if (!is_healthy()) {
      refused.swap(queue_);
      queued_bytes_ = 0;
    }
    changed_.notify_all();
  }
  for (const Job& job : refused) job.call.done(failure(503, unhealthy));
}

}  // namespace clary::serve
