#pragma once

#include <string>

#include "debug/tensor.h"

namespace clary::debug {

// All but the counts are over the finite values, and 0 if there are none.
struct Statistics {
  double count = 0;
  double zeros = 0;
  double nans = 0;
  double infinities = 0;
  double mean = 0;
  double abs_mean = 0;
  double variance = 0;
  double minimum = 0;
  double maximum = 0;

  bool operator==(const Statistics&) const = default;
  bool is_finite() const { return nans + infinities == 0; }
};

// In one pass, at about the speed of memory.
Statistics statistics_of(const TensorView& tensor);

// One of smdebug's reductions, such as abs_mean or l2.
class Reduction {
 public:
  // "l2_norm" and "l2" are the same. An InputError if there is none.
  explicit Reduction(std::string_view name);

  // The name of the tensor that holds it.
  std::string name_for(const std::string& tensor) const;
  // NaN and infinity come through, as they do in NumPy.
  double of(const TensorView& tensor, const Statistics& statistics) const;

  auto operator<=>(const Reduction&) const = default;

 private:
  bool is_absolute_;
  std::string operation_;
};

}  // namespace clary::debug
