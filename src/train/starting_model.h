#pragma once

#include <memory>

#include "train/options.h"

namespace clary::train {

// The source's encoder in f32, under a head for `labels`. Where the source has a head for the same
// task, the rows of labels with the same name carry over; only the rest of a head is random.
std::unique_ptr<models::Model> starting_model(const models::ModelSource& source, const models::Config& stored,
                                              models::Task task, std::vector<data::Label> labels,
                                              uint64_t seed);

// With no source, every weight is random. Otherwise only a head for another task or other labels is.
std::unique_ptr<models::Model> starting_table_model(const models::ModelSource* source, models::Config config,
                                                    uint64_t seed);

// Narrows the model's word table to the tokens that the datasets use, and renumbers them to match.
// Other rows get no gradient, and in a large vocabulary they would be most of the optimiser's work.
class UsedVocabulary {
 public:
  UsedVocabulary(const models::Model& model, std::initializer_list<Dataset*> datasets);

  // Gives the model its whole table back, with the trained rows in place.
  void restore() const;

 private:
  nn::Tensor& table_;
  nn::Tensor whole_;
  std::vector<int> used_;
};

}  // namespace clary::train
