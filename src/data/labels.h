#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "data/corpus.h"
#include "data/lines.h"

namespace clary::data {

// A table's cells are untyped: all its labels together decide whether they are numbers or booleans.
enum class ValueType { untyped, text, number, boolean };

// Gathers labels as they are spelled, and decides at the end which spellings are one label.
class LabelSet {
 public:
  struct Result {
    std::vector<Label> labels;
    // An index into `labels`, or -1 for a marker of a missing number such as NA.
    std::vector<int> label_of_spelling;
  };

  // Returns the index of the spelling.
  int add(std::string_view text, ValueType type, Place place);

  Result resolve() const;

 private:
  struct Use {
    int index = 0;
    int64_t count = 0;
    std::string first_place;
  };

  ValueType type_of_untyped() const;

  std::map<std::pair<std::string, ValueType>, Use> spellings_;
  int64_t rows_ = 0;
};

}  // namespace clary::data
