#pragma once

#include <span>
#include <string_view>

#include "kernels/kernels.h"

namespace clary::models {

// What config.json calls each setting.
struct ConfigKeys {
  std::string_view hidden, layers, heads, intermediate, activation;
  std::string_view dropout, attention_dropout, sequence_head_dropout, token_head_dropout;
};

// What a checkpoint calls each part of a layer.
struct LayerNames {
  std::string_view layer, query, key, value, attention_output, attention_norm, up, down, output_norm;
};

// A dense layer on the first token, then the projection to the labels.
struct SequenceHead {
  std::string_view dense;
  kernels::Activation activation;
  bool drops_input;
  std::string_view projection;
};

// Everything in which the supported architectures differ; they are all one encoder.
struct Family {
  std::string_view model_type;
  // As in "BertForTokenClassification".
  std::string_view class_prefix;
  std::string_view weight_prefix;
  ConfigKeys keys;
  LayerNames names;
  SequenceHead sequence_head;
  bool has_token_types;
  // Positions start after the padding id.
  bool offsets_positions;
  bool drops_attention_output;
};

std::span<const Family> families();

}  // namespace clary::models
