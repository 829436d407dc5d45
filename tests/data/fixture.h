#pragma once

#include <gmock/gmock.h>

#include <string>
#include <string_view>
#include <vector>

#include "data/corpus.h"
#include "support/errors.h"

namespace clary::data {

using Lines = std::vector<std::string>;
using testing::AllOf;
using testing::HasSubstr;

// An example a line: "text|pair=label" or "text[0,4)PER".
inline Lines describe(const Corpus& corpus) {
  Lines lines;
  for (const Example& example : corpus.examples) {
    std::string& line = lines.emplace_back(example.text);
    if (example.pair) line += "|" + *example.pair;
    if (example.label >= 0) line += "=" + corpus.labels.at(example.label).json;
    for (const Span& span : example.entities)
      line += fmt::format("[{},{}){}", span.start, span.end, span.type);
  }
  return lines;
}

// Reads bytes through a file, and keeps what the reader logs.
class Reading : public testing::Test {
 protected:
  fs::path save(std::string_view name, std::string_view bytes) const;
  Corpus load(const fs::path& path);

  Lines read(std::string_view name, std::string_view bytes) { return describe(load(save(name, bytes))); }
  std::string error(std::string_view name, std::string_view bytes) {
    return input_error_of([&] { read(name, bytes); });
  }

  TemporaryDirectory folder;
  ReadOptions options;
  std::string log;
};

}  // namespace clary::data
