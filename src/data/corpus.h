#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace clary::data {

// A typed stretch of a text: [start, end) in code points.
struct Span {
  int start = 0;
  int end = 0;
  std::string type;

  auto operator<=>(const Span&) const = default;
};

struct Example {
  std::string text;
  // The second text of a pair.
  std::optional<std::string> pair;
  // Text classification: an index into Corpus::labels.
  int label = -1;
  // Token classification: the entities, in order and not overlapping.
  std::vector<Span> entities;
  // The words, when the file gave the text word by word (CoNLL). Their types are empty.
  std::vector<Span> words;
};

struct Label {
  std::string name;
  // The label as JSON, typed as the file had it: -1, true or "positive".
  std::string json;
};

enum class Annotation { none, labels, entities };

// Empty names are found by the reader.
struct Columns {
  std::string text;
  std::string pair;
  std::string label;
};

struct Corpus {
  Annotation annotation = Annotation::none;
  std::vector<Example> examples;
  // Sorted: numbers by value, the rest by name.
  std::vector<Label> labels;
  // The columns that were read, as the file spells them.
  Columns columns;
};

struct ReadOptions {
  // What the caller needs; std::nullopt is labels or entities, whichever the file has. With
  // Annotation::none, label columns and tags are ignored and plain text, a line each, is read too.
  std::optional<Annotation> annotation;
  // Named by the user: each must exist.
  Columns columns;
  // Remembered from training: used when the file has them.
  Columns preferred_columns;
  // An ICU encoding name. A byte order mark overrides it.
  std::string encoding = "UTF-8";
  // Keeps rows whose text is empty, so that outputs can line up with the file's rows.
  bool keep_empty_texts = false;
};

// Reads CSV, TSV, JSON Lines, CoNLL or plain text, gzipped or not, or a folder of such files; "-" is
// standard input. Logs the columns it chose and the rows it skipped. A fault is an InputError that
// names the file, the line and the cause.
Corpus read_corpus(const fs::path& path, const ReadOptions& options);

}  // namespace clary::data
