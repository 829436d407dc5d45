#pragma once

#include <span>
#include <vector>

#include "models/config.h"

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

  // A window of a table has this many ids for each of its rows, the latest row first, and a value for each
  // id.
  int fields = 1;
  std::vector<float> values;

  // In tokens, or in a table's rows.
  int length() const { return static_cast<int>(ids.size()) / fields; }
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
  // Of a table: each cell's value, and the first cell of each row, then the number of cells.
  std::vector<float> values;
  std::vector<int> cell_offsets;
};

}  // namespace clary::models
