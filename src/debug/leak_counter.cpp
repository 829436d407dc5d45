#include "debug/leak_counter.h"

#include <algorithm>
#include <utility>

namespace clary::debug {
namespace {

constexpr size_t most_rows = 1'000'000;

}  // namespace

void LeakCounter::add_training(std::span<const uint64_t> rows) {
  is_evaluating_ = false;
  last_trained_.assign(rows.begin(), rows.end());
  for (const uint64_t row : rows)
    repeats_ +=
        (training_.size() < most_rows ? !training_.insert(row).second : training_.contains(row)) ? 1 : 0;
}

void LeakCounter::add_evaluation(std::span<const uint64_t> rows) {
  // Some loops score each batch again after its update.
  if (rows.empty() || std::ranges::equal(rows, last_trained_)) return;
  if (!std::exchange(is_evaluating_, true)) {
    evaluation_.clear();
    evaluated_rows_ = 0;
    ++evaluations_;
  }
  if (evaluated_rows_ >= most_rows) return;
  evaluation_.emplace_back(rows.begin(), rows.end());
  evaluated_rows_ += rows.size();
}

std::optional<LeakCounter::Leak> LeakCounter::count(bool has_ended) {
  if (evaluation_.empty() || training_.empty() || (!has_ended && repeats_ < training_.size() / 2))
    return std::nullopt;
  Leak leak{0, evaluated_rows_};
  std::unordered_set<uint64_t> distinct;
  bool is_mixed = evaluation_[0].size() < 4;
  for (const std::vector<uint64_t>& batch : evaluation_) {
    size_t seen = 0;
    for (const uint64_t row : batch) {
      if (!training_.contains(row)) continue;
      ++seen;
      distinct.insert(row);
    }
    leak.seen += seen;
    is_mixed = is_mixed || (seen < batch.size() && 10 * seen > batch.size());
  }
  // Scoring the training set is a habit, not a leak. It shows as nearly all of that set, or as batches
  // that keep trained rows apart from the others.
  const bool is_whole_set = distinct.size() >= training_.size() / 10 * 9;
  if (leak.seen < leak.rows) {
    has_seen_validation_ = true;
    return is_whole_set || !is_mixed ? Leak{0, leak.rows - leak.seen} : leak;
  }
  // Every row was trained on. That stands in for validation if nothing else does, unless it is one last
  // score.
  if (has_seen_validation_ || !has_ended || (is_whole_set && evaluations_ < 2)) return std::nullopt;
  return leak;
}

}  // namespace clary::debug
