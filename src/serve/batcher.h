#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "models/model.h"

namespace clary::serve {

// Scores requests on one thread. A batch is whatever is waiting when the last one ends, up to a
// token budget, so an idle server adds no delay. Requests take turns, a sequence each, so a long
// one does not hold up the short ones.
class Batcher {
 public:
  struct Job {
    const models::Model* model;
    // At least one, alive until `done` is destroyed.
    std::vector<models::Piece> pieces;
    // When true, the job is dropped without a call to `done`.
    std::function<bool()> abandoned;
    // Called on the batcher's thread, with null on success. Must not throw.
    std::function<void(std::exception_ptr)> done;
    // Called as its first piece joins a batch.
    std::function<void()> on_start;
  };

  struct Options {
    int batch_tokens = models::batch_token_budget();
    size_t max_jobs = 256;
    int64_t max_tokens = 65'536;
    std::function<void(std::span<const models::Piece>)> on_batch;
  };

  explicit Batcher(Options options);

  // Thread-safe, as are the next two. False if the queue is full.
  bool submit(Job job);
  bool full() const;
  // Waiting or running.
  size_t job_count() const;
  size_t max_jobs() const { return options_.max_jobs; }

 private:
  struct Entry {
    Job job;
    // Its share of `max_tokens`.
    int64_t weight;
    size_t taken = 0;
  };
  using Batch = std::vector<std::pair<std::shared_ptr<Entry>, models::Piece>>;

  bool has_room() const { return jobs_ < options_.max_jobs && weight_ < options_.max_tokens; }
  Batch next_batch(const std::stop_token& stop);
  void run(const Batch& batch);
  void finish(const std::shared_ptr<Entry>& entry, const std::exception_ptr& failure);

  Options options_;
  mutable std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<std::shared_ptr<Entry>> queue_;
  size_t jobs_ = 0;
  int64_t weight_ = 0;
  std::jthread thread_;
};

}  // namespace clary::serve
