#pragma once

#include <span>
#include <string>
#include <string_view>

#include "data/corpus.h"
#include "data/labels.h"

namespace clary::data {

// Gathers the examples of one or more files, and counts the rows it leaves out.
class CorpusBuilder {
 public:
  explicit CorpusBuilder(ReadOptions options) : options_(std::move(options)) {}

  // After the first file they ask for its annotation and prefer its columns.
  const ReadOptions& options() const { return options_; }

  // `found` is what the file offers; `columns` is empty for formats that have none.
  void begin_file(const std::string& source, Annotation found, const Columns& columns);
  void end_file();

  // The label counts only in a corpus of labels.
  void add(Example example, int64_t line, std::string_view label = {}, ValueType type = ValueType::untyped);
  // Joins the words with single spaces. `tags` is empty or has one per word.
  void add_words(std::span<const std::string_view> words, std::span<const std::string_view> tags,
                 int64_t line);
  void skip_unlabelled(int64_t line) { without_label_.add(line); }

  size_t size() const { return corpus_.examples.size(); }
  Corpus finish(std::string_view source);

 private:
  struct Skipped {
    int64_t count = 0;
    int64_t first_line = 0;

    void add(int64_t line);
    void report(std::string_view source, std::string_view lack);
  };

  ReadOptions options_;
  Corpus corpus_;
  LabelSet labels_;
  std::string first_source_;
  std::string source_;
  Skipped without_text_;
  Skipped without_label_;
};

}  // namespace clary::data
