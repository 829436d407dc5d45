#pragma once

#include <vector>

#include "models/field_encoder.h"

namespace clary::models {

// The encoder and its task head. A new one has no weights.
class Network {
 public:
  explicit Network(const Config& config);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  // The head's logits; in feature extraction and pre-training, the encoder's own output.
  nn::Tensor operator()(nn::Pass& pass, const Batch& batch) const;

  // Pre-training: what the encoder's rows become before each field's classes are read from them.
  nn::Tensor prepare_guesses(nn::Pass& pass, const nn::Tensor& rows) const;
  nn::Tensor guess_field(nn::Pass& pass, const nn::Tensor& prepared, size_t field) const;

  // An embedder's dense layers, on pooled rows.
  nn::Tensor project(nn::Pass& pass, nn::Tensor pooled) const;

  // In the order of use: the word table is the first, and a head's projection to the labels the last.
  const std::vector<Module>& modules() const { return modules_; }

 private:
  void declare_head(const ModuleScope& scope);
  nn::Tensor embed(nn::Pass& pass, const Batch& batch) const;
  nn::Tensor run_head(nn::Pass& pass, nn::Tensor x) const;

  const Config& config_;
  nn::Tensor words_;
  FieldEncoder fields_;
  nn::Tensor positions_;
  nn::Tensor types_;
  nn::LayerNorm embedding_norm_;
  std::vector<EncoderLayer> layers_;
  nn::Linear dense_;
  nn::Linear projection_;
  std::vector<nn::Linear> field_projections_;
  std::vector<nn::Linear> embedding_layers_;
  std::vector<Module> modules_;
};

}  // namespace clary::models
