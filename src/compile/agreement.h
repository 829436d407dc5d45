#pragma once

#include <string_view>

#include "compile/texts.h"

namespace clary::compile {

struct Agreement {
  // "labels", "entities", or "token tags" when neither model finds an entity.
  std::string_view unit;
  int64_t same = 0;
  int64_t compared = 0;
  // Left out of `compared`.
  int64_t near_ties = 0;

  double share() const {
    return compared > 0 ? static_cast<double>(same) / static_cast<double>(compared) : 0;
  }
};

// Compares two scorings of the same texts. An answer is a near-tie when the reference's two highest
// probabilities are closer than `tie_margin`; an entity is one when a token in or next to it is.
// Entities are counted over both sides, so a changed boundary is two differences.
Agreement compare(const models::Model& model, const Texts& reference, std::span<const models::Encoded> other,
                  double tie_margin);

}  // namespace clary::compile
