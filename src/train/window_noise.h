#pragma once

#include "base/random.h"
#include "models/table.h"

namespace clary::train {

inline bool happens(double chance, Random& random) { return random.symmetric() < 2 * chance - 1; }

// The random changes that training makes to a window. Their size follows the dropout rate, and at 0 there are
// none.
class WindowNoise {
 public:
  // The config must outlive it.
  explicit WindowNoise(const models::Config& config);

  int class_at(const models::Sequence& window, size_t cell) const;
  void set_cell(models::Sequence& window, size_t cell, int token, float value = 0) const;

  // So that every field's missing and unknown tokens are trained, even if the file never needs them.
  void blank_some_cells(models::Sequence& window, Random& random) const;

  // Overlapping windows repeat each row, and a model would know them again by their exact numbers. A field
  // moves as one, which keeps its trend.
  void blur_numbers(models::Sequence& window, Random& random) const;

  // From half of the windows, so that the model works with and without these fields.
  void hide_at_times(models::Sequence& window, std::span<const size_t> fields, Random& random) const;

 private:
  const models::Config& config_;
  const std::vector<data::Field>& fields_;
  std::vector<int> first_tokens_{0};
};

}  // namespace clary::train
