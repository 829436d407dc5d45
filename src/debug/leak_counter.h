#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

namespace clary::debug {

// Finds the evaluated rows that were also trained on, by their fingerprints, in bounded memory.
class LeakCounter {
 public:
  struct Leak {
    size_t seen = 0;
    size_t rows = 0;
  };

  void add_training(std::span<const uint64_t> rows);
  void add_evaluation(std::span<const uint64_t> rows);
  // After an evaluation, or at the end. Until training has been through its rows once, it cannot tell.
  std::optional<Leak> count(bool has_ended);

 private:
  std::unordered_set<uint64_t> training_;
  size_t repeats_ = 0;
  std::vector<uint64_t> last_trained_;
  // The latest evaluation's batches.
  std::vector<std::vector<uint64_t>> evaluation_;
  size_t evaluated_rows_ = 0;
  int evaluations_ = 0;
  bool is_evaluating_ = false;
  bool has_seen_validation_ = false;
};

}  // namespace clary::debug
