#pragma once

#include "models/config.h"
#include "models/modules.h"

namespace clary::models {

// Attention and a feed-forward block, each followed by its norm.
class EncoderLayer {
 public:
  void declare(const ModuleScope& scope, const LayerNames& names, int hidden, int intermediate);

  nn::Tensor operator()(nn::Pass& pass, nn::Tensor x, const Config& config,
                        const nn::AttentionOptions& attending) const;

 private:
  nn::Linear qkv_;
  nn::Linear attention_output_;
  nn::LayerNorm attention_norm_;
  nn::Linear up_;
  nn::Linear down_;
  nn::LayerNorm output_norm_;
};

}  // namespace clary::models
