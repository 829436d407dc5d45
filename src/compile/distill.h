#pragma once

#include "models/model.h"

namespace clary::compile {

struct Distillation {
  int layers = 0;
  // Chosen from the text when 0.
  int64_t steps = 0;
  // Lets a run that was cut short, or that failed its check, go on.
  fs::path checkpoint_folder;
};

// A shallower model that is trained to answer as `teacher` does, ready for inference in fp32. It starts from
// some layers of `original`, which has unpacked f32 weights, and of which the teacher is a faster copy.
std::unique_ptr<models::Model> distill(const models::ModelSource& source, const models::Model& original,
                                       const models::Model& teacher,
                                       std::span<const models::Sequence> sequences,
                                       const Distillation& distillation);

}  // namespace clary::compile
