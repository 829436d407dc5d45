#pragma once

#include <memory>

#include "compile/texts.h"

namespace clary::compile {

// A compiled model in the making. Each of the encoder's linear layers exists in int8 and in bf16,
// and either can be put in place.
class Candidate {
 public:
  // Starts with every layer in int8. `reference` is in fp32 and still has its unpacked weights.
  Candidate(const models::ModelSource& source, models::Model& reference, Texts& calibration);

  const models::Model& model() const { return model_; }
  int layer_count() const { return static_cast<int>(layers_.size()); }

  // Keeps the `count` most sensitive layers wide. The first call measures their sensitivity on `texts`.
  void keep_wide(int count, const Texts& texts);
  std::vector<std::string> wide_layer_names() const;

 private:
  struct Layer {
    const models::Module* module;
    nn::Linear narrow;
    nn::Linear wide;
    // The error that its int8 form alone causes, for each weight that keeping it wide would cost.
    double sensitivity = 0;
  };

  void rank_layers(const Texts& texts);
  std::vector<float> head_inputs(std::span<models::Encoded> inputs);

  models::Model model_;
  std::vector<Layer> layers_;
  bool ranked_ = false;
};

}  // namespace clary::compile
