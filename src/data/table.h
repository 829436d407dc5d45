#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/layout.h"

namespace clary::data {

struct Row {
  // Where the row starts.
  int64_t line = 0;
  // One per column.
  std::vector<std::string> cells;
};

// Streams the rows of a delimited file in constant memory. `lines` must outlive it.
class TableReader {
 public:
  TableReader(LineReader& lines, Layout layout);

  // Passes over blank rows and repeats of the header. A ragged or badly quoted row is an InputError.
  bool next(Row& row);

 private:
  bool read_row(Row& row);
  bool has_literal_quotes();

  LineReader& lines_;
  Layout layout_;
  RowParser parser_;
  // Tab-separated files come with and without quoting; the first lines with quotes settle which.
  std::optional<bool> quotes_are_literal_;
  std::string line_;
};

}  // namespace clary::data
