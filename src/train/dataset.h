#pragma once

#include <map>
#include <string>
#include <vector>

#include "models/model.h"

namespace clary::train {

// Examples with the model's view of them. The three lists run in step.
struct Dataset {
  std::vector<data::Example> examples;
  std::vector<models::Encoded> inputs;
  // An index into the model's labels for each row of an input's result.
  std::vector<std::vector<int>> targets;
};

data::Annotation annotation_for(models::Task task);

// The labels of a model trained on the corpus: its own, or O, B- and I- tags for its entity types.
std::vector<data::Label> labels_for(const data::Corpus& corpus);

// A file's label or entity type, and the model's name for it. Entities renamed to O are left out.
using LabelMap = std::map<std::string, std::string>;

// Matches labels by name; one that the model lacks is an InputError that starts with `source`.
// Logs how many texts were cut.
Dataset make_dataset(const models::Model& model, data::Corpus corpus, std::string_view source,
                     const LabelMap& renames = {});

// Moves about `fraction` of each label's examples out of the corpus. Equal texts stay together.
data::Corpus hold_out(data::Corpus& corpus, double fraction, uint64_t seed);

}  // namespace clary::train
