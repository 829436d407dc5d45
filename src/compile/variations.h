#pragma once

#include <map>

#include "models/model.h"

namespace clary::compile {

// Makes new texts from a few, by swapping tokens for others that the model holds to be alike. A student then
// meets names and words that the user's file lacks, and the teacher says what to make of them.
class Variations {
 public:
  // `words` is the model's table, in f32.
  Variations(const kernels::Kernels& kernels, const nn::Tensor& words,
             std::span<const models::Sequence> sequences);

  void vary(models::Sequence& sequence, Random& random) const;

 private:
  struct Swap {
    float chance = 0;
    std::vector<int> alike;
  };

  std::map<int, Swap> swaps_;
};

}  // namespace clary::compile
