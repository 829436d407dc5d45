#include "models/batch.h"

#include <algorithm>

namespace clary::models {

Batch::Batch(std::span<const Sequence* const> sequences, const Config& config)
    : first_token_only(config.has_sequence_head() ||
                       std::ranges::all_of(sequences, &Sequence::pools_first_token_only)) {
  for (const Sequence* sequence : sequences) {
    ids.insert(ids.end(), sequence->ids.begin(), sequence->ids.end());
    for (int i = 0; i < sequence->length(); ++i) {
      positions.push_back(config.first_position + i);
      types.push_back(config.token_types > 1 && i >= sequence->second_segment ? 1 : 0);
    }
    offsets.push_back(static_cast<int>(positions.size()));
    values.insert(values.end(), sequence->values.begin(), sequence->values.end());
  }
  for (int row = 0; config.table && row <= offsets.back(); ++row)
    cell_offsets.push_back(row * sequences[0]->fields);
}

}  // namespace clary::models
