#pragma once

#include <optional>
#include <string_view>

#include "compile/texts.h"

namespace clary::compile {

// When two answers count as the same.
struct Tolerances {
  // An answer is a near-tie when the reference's two highest probabilities are closer than this.
  double tie_margin = 0.1;
  // Of two vectors.
  double min_cosine = 0.99;
  // How far apart two scores may be, in standard deviations of the reference's scores.
  double score_distance = 0.1;
};

struct Agreement {
  // "labels", "vectors", "scores", "entities", or "token tags" when neither model finds an entity.
  std::string_view unit;
  int64_t same = 0;
  int64_t compared = 0;
  // Left out of `compared`.
  int64_t near_ties = 0;
  // Of vectors only.
  struct Cosines {
    double mean = 0;
    double lowest = 1;
  };
  std::optional<Cosines> cosines;

  double share() const {
    return compared > 0 ? static_cast<double>(same) / static_cast<double>(compared) : 0;
  }
};

// Compares two scorings of the same texts. An entity is a near-tie when a token in or next to it is.
// Entities are counted over both sides, so a changed boundary is two differences.
Agreement compare(const models::Model& model, const Texts& reference, std::span<const models::Encoded> other,
                  const Tolerances& tolerances);

}  // namespace clary::compile
