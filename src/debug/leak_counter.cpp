#include "debug/leak_counter.h"

namespace clary::debug {
namespace {

constexpr size_t most_rows = 1'000'000;

}  // namespace

void LeakCounter::add_training(std::span<const uint64_t> rows) {
  is_evaluating_ = false;
  for (const uint64_t row : rows)
    repeats_ +=
        (training_.size() < most_rows ? !training_.insert(row).second : training_.contains(row)) ? 1 : 0;
}

void LeakCounter::add_evaluation(std::span<const uint64_t> rows) {
  if (!is_evaluating_) evaluation_.clear();
  is_evaluating_ = true;
  if (evaluation_.size() < most_rows) evaluation_.insert(evaluation_.end(), rows.begin(), rows.end());
}

std::optional<LeakCounter::Leak> LeakCounter::count(bool has_ended) {
  if (evaluation_.empty() || training_.empty() || (!has_ended && repeats_ < training_.size() / 2))
    return std::nullopt;
  Leak leak{0, evaluation_.size()};
  std::unordered_set<uint64_t> distinct;
  for (const uint64_t row : evaluation_) {
    if (!training_.contains(row)) continue;
    ++leak.seen;
    distinct.insert(row);
  }
  has_seen_validation_ = has_seen_validation_ || leak.seen < leak.rows;
  // Scoring the whole training set is a habit, not a leak, as long as something else is scored too.
  if (distinct.size() < training_.size() / 10 * 9) return leak;
  if (leak.seen < leak.rows) return Leak{0, leak.rows - leak.seen};
  return has_ended && !has_seen_validation_ ? std::optional(leak) : std::nullopt;
}

}  // namespace clary::debug
