#pragma once

#include <span>
#include <string>
#include <vector>

#include "models/config.h"
#include "nn/ops.h"

namespace clary::models {

// What the network reads at once, special tokens included.
struct Sequence {
  std::vector<int> ids;
  // Where the second segment of a pair starts, for models that tell the two apart.
  int second_segment = static_cast<int>(ids.size());
  // The rows of this sequence's logits that belong in its text's result, and where they go there.
  int first_scored = 0;
  int scored = 1;
  int result_row = 0;
  // Feature extraction: how the rows from `first_scored` on become one. With none, each is a result.
  std::vector<Pooling> pooling;
  // Whether the pooled row goes on through the model's dense layers.
  bool projected = false;

  int length() const { return static_cast<int>(ids.size()); }
  bool pools_first_token_only() const {
    return first_scored == 0 && pooling.size() == 1 && pooling[0] == Pooling::cls;
  }
};

// Sequences end to end, with no padding.
struct Batch {
  Batch(std::span<const Sequence* const> sequences, const Config& config);

  std::vector<int> ids;
  std::vector<int> positions;
  std::vector<int> types;
  // The first row of each sequence, then the number of rows.
  std::vector<int> offsets{0};
  // The encoder gives a row for each sequence, in place of one for each token.
  bool first_token_only;
};

// The one list of a network's weights, which drives loading, saving, training and compiling.
struct Module {
  enum class Role { table, norm, encoder_linear, head_linear };

  Role role;
  // Its names in a checkpoint, without ".weight". Several are stacked into one matrix.
  std::vector<std::string> names;
  // The weight's shape; a norm has one row.
  int rows;
  int cols;
  nn::Tensor* weight;
  // Null for a table, and for a layer whose bias is not stored.
  nn::Tensor* bias = nullptr;
  nn::Linear* linear = nullptr;
};

// The encoder and its task head. A new one has no weights.
class Network {
 public:
  explicit Network(const Config& config);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  // The head's logits, or in feature extraction the encoder's own output.
  nn::Tensor operator()(nn::Pass& pass, const Batch& batch) const;

  // An embedder's dense layers, on pooled rows.
  nn::Tensor project(nn::Pass& pass, nn::Tensor pooled) const;

  // In the order of use: the word table is the first, and a head's projection to the labels the last.
  const std::vector<Module>& modules() const { return modules_; }

 private:
  struct Layer {
    nn::Linear qkv;
    nn::Linear attention_output;
    nn::LayerNorm attention_norm;
    nn::Linear up;
    nn::Linear down;
    nn::LayerNorm output_norm;
  };

  nn::Tensor run_layer(nn::Pass& pass, nn::Tensor x, const Layer& layer, const Batch& batch,
                       bool first_token_only) const;
  nn::Tensor run_head(nn::Pass& pass, nn::Tensor x) const;

  const Config& config_;
  nn::Tensor words_;
  nn::Tensor positions_;
  nn::Tensor types_;
  nn::LayerNorm embedding_norm_;
  std::vector<Layer> layers_;
  nn::Linear dense_;
  nn::Linear projection_;
  std::vector<nn::Linear> embedding_layers_;
  std::vector<Module> modules_;
};

}  // namespace clary::models
