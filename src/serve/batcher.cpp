#include "serve/batcher.h"

#include <algorithm>

namespace clary::serve {

Batcher::Batcher(Options options)
    : options_(std::move(options)), thread_([this](const std::stop_token& stop) {
        while (!stop.stop_requested()) run(next_batch(stop));
      }) {}

bool Batcher::submit(Job job) {
  int64_t tokens = 0;
  for (const models::Piece& piece : job.pieces) tokens += piece.sequence().length();
  // Capped, so that one very long request does not shut out all others while it runs.
  const int64_t weight = std::min(tokens, options_.max_tokens / 8);
  {
    const std::scoped_lock lock(mutex_);
    if (!has_room()) return false;
    queue_.push_back(std::make_shared<Entry>(Entry{std::move(job), weight}));
    ++jobs_;
    weight_ += weight;
  }
  arrived_.notify_one();
  return true;
}

bool Batcher::full() const {
  const std::scoped_lock lock(mutex_);
  return !has_room();
}

size_t Batcher::job_count() const {
  const std::scoped_lock lock(mutex_);
  return jobs_;
}

Batcher::Batch Batcher::next_batch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  arrived_.wait(lock, stop, [&] { return !queue_.empty(); });
  Batch batch;
  for (int tokens = 0; !queue_.empty(); queue_.pop_front()) {
    const std::shared_ptr<Entry> entry = queue_.front();
    if (entry->taken == 0 || std::ranges::find(batch, entry, &Batch::value_type::first) == batch.end()) {
      if (entry->job.abandoned()) {
        --jobs_;
        weight_ -= entry->weight;
        continue;
      }
    }
    const models::Piece& piece = entry->job.pieces[entry->taken];
    tokens += piece.sequence().length();
    if (!batch.empty() && (tokens > options_.batch_tokens || entry->job.model != batch[0].first->job.model))
      break;
    batch.emplace_back(entry, piece);
    if (entry->taken == 0) entry->job.on_start();
    if (++entry->taken < entry->job.pieces.size()) queue_.push_back(entry);
  }
  return batch;
}

void Batcher::run(const Batch& batch) {
  if (batch.empty()) return;
  std::vector<models::Piece> pieces;
  for (const auto& [entry, piece] : batch) pieces.push_back(piece);
  try {
    batch[0].first->job.model->score(pieces);
  } catch (const std::exception&) {
    if (batch.size() == 1) return finish(batch[0].first, std::current_exception());
    // Only the piece at fault fails when it runs alone.
    for (const auto& one : batch) {
      if (one.first->job.done) run({one});
    }
    return;
  }
  if (options_.on_batch) options_.on_batch(pieces);
  for (const auto& [entry, piece] : batch) {
    const models::Piece& last = entry->job.pieces.back();
    if (piece.input == last.input && piece.index == last.index) finish(entry, nullptr);
  }
}

void Batcher::finish(const std::shared_ptr<Entry>& entry, const std::exception_ptr& failure) {
  {
    const std::scoped_lock lock(mutex_);
    if (failure) std::erase(queue_, entry);
    --jobs_;
    weight_ -= entry->weight;
  }
  std::exchange(entry->job.done, nullptr)(failure);
}

}  // namespace clary::serve
