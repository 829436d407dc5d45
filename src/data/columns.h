#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/corpus.h"

namespace clary::data {

// Columns are chosen from this many rows at the start of a file.
inline constexpr size_t column_sample_rows = 1000;

struct ColumnSample {
  std::string name;
  std::vector<std::string> values;
};

// The form in which names are compared: comparable(), and without spaces, underscores and hyphens.
std::string column_key(std::string_view name);

// Whether the user, the model or convention gives this name to a text or label column.
bool is_known_column(std::string_view name, const ReadOptions& options);

// Indices of columns; -1 where there is none.
struct ColumnChoice {
  int text = -1;
  int pair = -1;
  int label = -1;

  Columns names(std::span<const ColumnSample> columns) const;
};

// Takes the user's names, else the remembered ones, else conventional names, else what the content settles.
// Anything else is an InputError that lists the columns and names the option.
ColumnChoice choose_columns(std::span<const ColumnSample> columns, const ReadOptions& options,
                            std::string_view source);

}  // namespace clary::data
