#include "data/builder.h"

#include <utility>

#include "base/log.h"
#include "base/unicode.h"
#include "data/lines.h"
#include "data/tags.h"

namespace clary::data {
namespace {

std::string_view describe(Annotation annotation) {
  return annotation == Annotation::entities ? "entities" : "a label per text";
}

std::string count_rows(int64_t count) { return fmt::format("{} row{}", count, count == 1 ? "" : "s"); }

}  // namespace

void CorpusBuilder::Skipped::add(int64_t line) {
  if (count++ == 0) first_line = line;
}

void CorpusBuilder::Skipped::report(std::string_view source, std::string_view lack) {
  if (count == 0) return;
  log::warning("{}: skipped {} with no {}, first on line {}", source, count_rows(count), lack, first_line);
  count = 0;
}

void CorpusBuilder::begin_file(const std::string& source, Annotation found, const Columns& columns) {
  const Annotation needed = options_.annotation.value_or(found);
  if (needed != Annotation::none && needed != found) {
    throw InputError("{} has {}, but the task needs {}", source, describe(found), describe(needed));
  }
  source_ = source;
  if (first_source_.empty()) {
    first_source_ = source;
    options_.annotation = corpus_.annotation = needed;
    corpus_.columns = columns;
    if (!columns.text.empty()) options_.preferred_columns = columns;
  } else if (columns.pair.empty() != corpus_.columns.pair.empty()) {
    throw InputError("only one of {} and {} has pairs of texts", first_source_, source);
  }
  if (columns.text.empty()) return;
  const auto mention = [](std::string_view role, const std::string& name) {
    return name.empty() ? "" : fmt::format(", {} from {}", role, excerpt(name));
  };
  log::info("{}: text from {}{}{}", source, excerpt(columns.text), mention("second text", columns.pair),
            mention(needed == Annotation::entities ? "entities" : "label", columns.label));
}

void CorpusBuilder::end_file() {
  without_text_.report(source_, "text");
  without_label_.report(source_, "label");
}

void CorpusBuilder::add(Example example, int64_t line, std::string_view label, ValueType type) {
  const bool lacks_text = trim(example.text).empty() || (example.pair && trim(*example.pair).empty());
  if (lacks_text && !options_.keep_empty_texts) return without_text_.add(line);
  if (corpus_.annotation == Annotation::labels) {
    if (trim(label).empty()) return without_label_.add(line);
    example.label = labels_.add(trim(label), type, {source_, line});
  }
  corpus_.examples.push_back(std::move(example));
}

void CorpusBuilder::add_words(std::span<const std::string_view> words, std::span<const std::string_view> tags,
                              int64_t line) {
  const bool is_tagged = corpus_.annotation == Annotation::entities;
  Example example;
  std::vector<std::string_view> word_tags;
  for (size_t i = 0; i < words.size(); ++i) {
    // Some tokenizers emit white space as a word. It has no tokens to learn from.
    if (trim(words[i]).empty()) continue;
    const int start = example.words.empty() ? 0 : example.words.back().end + 1;
    example.text.append(start == 0 ? "" : " ").append(words[i]);
    example.words.push_back({start, start + count_code_points(words[i]), {}});
    if (is_tagged) word_tags.push_back(tags[i]);
  }
  if (is_tagged) example.entities = spans_from_tags(example.words, word_tags);
  add(std::move(example), line);
}

Corpus CorpusBuilder::finish(std::string_view source) {
  if (corpus_.annotation == Annotation::labels) {
    auto [labels, label_of_spelling] = labels_.resolve();
    corpus_.labels = std::move(labels);
    for (Example& example : corpus_.examples) example.label = label_of_spelling[example.label];
    const size_t missing =
        std::erase_if(corpus_.examples, [](const Example& kept) { return kept.label < 0; });
    if (missing > 0) log::warning("{}: skipped {} with NA or the like as label", source, count_rows(missing));
  }
  if (corpus_.examples.empty()) {
    throw InputError("{} has no examples with text{}", source,
                     corpus_.annotation == Annotation::none ? "" : " and a label");
  }
  return std::move(corpus_);
}

}  // namespace clary::data
