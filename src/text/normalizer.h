#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/json.h"
#include "text/aligned_text.h"

namespace clary::text {

// Rewrites a text into the form that the vocabulary was built from.
class Normalizer {
 public:
  using Step = std::function<void(AlignedText&)>;

  explicit Normalizer(std::span<const json::object> steps);

  void operator()(AlignedText& text) const;

 private:
  std::vector<Step> steps_;
};

}  // namespace clary::text
