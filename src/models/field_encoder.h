#pragma once

#include "models/batch.h"
#include "models/encoder_layer.h"

namespace clary::models {

// TabBERT's lower level: a row's cells attend to each other, and then become one vector.
class FieldEncoder {
 public:
  void declare(const ModuleScope& scope, const Config& config);

  // [rows, hidden]
  nn::Tensor operator()(nn::Pass& pass, const Batch& batch, const Config& config) const;

 private:
  nn::Tensor tokens_;
  nn::Linear values_;
  nn::LayerNorm norm_;
  EncoderLayer layer_;
  nn::Linear row_;
};

}  // namespace clary::models
