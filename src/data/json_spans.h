#pragma once

#include <string_view>
#include <vector>

#include "base/json.h"
#include "data/corpus.h"
#include "data/lines.h"

namespace clary::data {

// Reads entities given as [start, end, type] or as objects, checks them against the text and sorts them.
std::vector<Span> read_spans(const json::array& entities, std::string_view text, Place place);

}  // namespace clary::data
