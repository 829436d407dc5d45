#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace clary::platform {

// The part of JSONPath that batch transform has: $, .name, ['a','b'], [0,-1], [1:3] and *.
class JsonPath {
 public:
  // A malformed one is an InputError.
  explicit JsonPath(std::string text);
  JsonPath() = default;

  bool is_whole() const { return steps_.empty(); }
  // Several names give an object, and several indices or a slice a list. What is not there is an InputError.
  json::value select(const json::value& value) const { return select(value, 0); }

 private:
  struct Step {
    std::vector<std::string> names;
    std::vector<int64_t> indices;
    // If there are neither.
    int64_t first = 0;
    int64_t end = INT64_MAX;
  };

  json::value select(const json::value& value, size_t depth) const;

  std::string text_;
  std::vector<Step> steps_;
};

}  // namespace clary::platform
