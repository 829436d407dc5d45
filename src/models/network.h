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

  int length() const { return static_cast<int>(ids.size()); }
};

// Sequences end to end, with no padding.
struct Batch {
  Batch(std::span<const Sequence* const> sequences, const Config& config);

  std::vector<int> ids;
  std::vector<int> positions;
  std::vector<int> types;
  // The first row of each sequence, then the number of rows.
  std::vector<int> offsets{0};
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
  // Null for a table.
  nn::Tensor* bias = nullptr;
  nn::Linear* linear = nullptr;
};

// The encoder and its task head. A new one has no weights.
class Network {
 public:
  explicit Network(const Config& config);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  // Logits: a row for each sequence in text classification, and for each token otherwise.
  nn::Tensor operator()(nn::Pass& pass, const Batch& batch) const;

  // In the order of use: the word table is the first, the projection to the labels the last.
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
  std::vector<Module> modules_;
};

}  // namespace clary::models
