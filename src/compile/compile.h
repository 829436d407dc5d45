#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "compile/agreement.h"

namespace clary::compile {

struct Options {
  std::string model;
  fs::path output;
  std::optional<models::Task> task;
  // The built-in sample when empty.
  fs::path data;
  data::ReadOptions reading;
  data::Conventions conventions;
  // Lower by default for a distilled model.
  std::optional<double> min_agreement;
  Tolerances tolerances;
  // The fewest layers to keep wide.
  int wide_layers = 0;
  // When above 0, the model is first distilled to this depth.
  int layers = 0;
  int64_t distilling_steps = 0;
  bool overwrite = false;
};

struct Report {
  Agreement agreement;
  double min_agreement = 0;
  size_t checked_texts = 0;
  int layers = 0;
  std::vector<std::string> wide_layers;
  size_t fp32_bytes = 0;
  size_t compiled_bytes = 0;
  // Against this engine's fp32, on the texts of the check.
  double speed_up = 0;
};

// The compiled model differs too much from the original, and was not written. Exit code 3.
class CheckFailed : public Error {
 public:
  using Error::Error;
};

// All of `clary compile`.
Report compile_model(const Options& options);

}  // namespace clary::compile
