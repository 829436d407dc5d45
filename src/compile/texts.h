#pragma once

#include <vector>

#include "models/model.h"
#include "models/table.h"

namespace clary::compile {

// The two lists run in step. A table's examples are empty.
struct Texts {
  std::vector<data::Example> examples;
  std::vector<models::Encoded> inputs;
};

// No text is in two parts.
struct Split {
  Texts calibration;
  Texts selection;
  Texts check;
  // When asked for: all that the check does not hold.
  std::vector<models::Sequence> training;
};

// Of a large file it takes only as much as each part needs.
Split split_texts(const models::Model& model, std::vector<data::Example> examples, bool with_training);

Split split_windows(const models::Model& model, const data::EventLog& log);

// Model-written sentences, for when the user gives none.
std::vector<data::Example> built_in_sample(bool pairs);

}  // namespace clary::compile
