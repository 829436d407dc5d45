#pragma once

#include "debug/step.h"

namespace clary::debug {

// The inputs beyond which a function's slope is nothing, in float.
struct SaturationLimits {
  std::pair<double, double> tanh{-9.4999, 9.4999};
  std::pair<double, double> sigmoid{-23, 16.99999};
};

// Summarises tensors, and keeps a sample of each to see how it changes.
class Summarizer {
 public:
  explicit Summarizer(SaturationLimits limits = {}) : limits_(std::move(limits)) {}

  Summary summarize(const std::string& name, Role role, const TensorView& tensor);

 private:
  struct Sample {
    Statistics whole;
    std::vector<float> values;
  };

  SaturationLimits limits_;
  std::map<std::string, Sample> samples_;
};

}  // namespace clary::debug
