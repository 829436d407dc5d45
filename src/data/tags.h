#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "data/corpus.h"

namespace clary::data {

struct Tag {
  // O (outside), B (begin), I (inside), E (end) or S (single).
  char prefix;
  // A view into the parsed name; empty for O.
  std::string_view type;
};

// BILOU's L and U become E and S. A bare type, as in the IO scheme, is I.
Tag parse_tag(std::string_view name);

// The entities of a sentence with one tag per word. Lenient, as conlleval is: an I or E that continues
// nothing starts an entity.
std::vector<Span> spans_from_tags(std::span<const Span> words, std::span<const std::string_view> tags);

}  // namespace clary::data
