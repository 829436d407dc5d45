#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "text/vocabulary.h"

namespace clary::text {

// The strings, keys included, and the numbers of a large JSON list or object, each in file order.
struct JsonTable {
  StringTable strings;
  std::vector<double> numbers;
  bool is_object = false;
  // The lists directly inside it.
  int32_t rows = 0;
};

// The keys that lead from the root to a value.
using JsonPath = std::vector<std::string>;

struct TabularJson {
  // One for each path asked for; empty where the file has none.
  std::vector<JsonTable> tables;
  // The document, with null in place of each table.
  json::value rest;
};

// Streams the values at `table_paths` into flat tables. As a tree, a multilingual vocabulary takes
// several times the time and memory.
TabularJson read_tabular_json(const fs::path& path, const std::vector<JsonPath>& table_paths);

}  // namespace clary::text
