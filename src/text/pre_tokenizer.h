#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/json.h"
#include "text/aligned_text.h"

namespace clary::text {

struct Words {
  AlignedText text;
  // None is empty.
  std::vector<Range> ranges;
};

// Cuts a text into the words that the subword model encodes one at a time.
class PreTokenizer {
 public:
  using Step = std::function<void(Words&)>;

  explicit PreTokenizer(std::span<const json::object> steps);

  // The text is not empty.
  Words operator()(AlignedText text) const;

  // Whether the vocabulary spells bytes, not characters. The words hold the raw bytes either way.
  bool byte_level() const { return byte_level_; }

 private:
  std::vector<Step> steps_;
  bool byte_level_ = false;
};

}  // namespace clary::text
