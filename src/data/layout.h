#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "data/csv.h"
#include "data/lines.h"

namespace clary::data {

struct Layout {
  Dialect dialect;
  // A sep= line, titles and blank lines.
  size_t lines_above = 0;
  // Trimmed. Without a header they are "column 1", "column 2" and so on.
  std::vector<std::string> columns;
  bool has_header = false;
  // The header holds a name that the caller expects, so it is no guess.
  bool has_known_header = false;
  // At least half of the first rows are as wide as the table.
  bool is_regular = false;
};

using NamePredicate = std::function<bool(std::string_view)>;

// Finds the delimiter and the header from the first rows, which stay unread.
Layout find_layout(LineReader& lines, const NamePredicate& is_known_name);

// The number of cells up to the last that is not blank.
size_t used_width(const std::vector<std::string>& cells);

}  // namespace clary::data
