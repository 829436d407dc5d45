#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/unicode.h"
#include "data/columns.h"
#include "data/formats.h"
#include "data/tags.h"

namespace clary::data {
namespace {

constexpr size_t sample_lines = 1000;

using Fields = std::vector<std::string_view>;

// Empty for a blank line. With tabs, a word may hold spaces.
Fields fields_of(std::string_view line) {
  line = line.substr(0, line.find_last_not_of(" \t") + 1);
  if (trim(line).empty()) return {};
  const bool has_tabs = line.find('\t') != std::string_view::npos;
  Fields fields = split(line, has_tabs ? '\t' : ' ');
  if (!has_tabs) std::erase(fields, "");
  for (std::string_view& field : fields) field = trim(field);
  return fields;
}

bool has_prefix(std::string_view tag) { return tag != "O" && parse_tag(tag).type.size() < tag.size(); }

bool ends_in_tag(const Fields& fields) {
  return fields.size() > 1 && (fields.back() == "O" || has_prefix(fields.back()));
}

bool is_document_mark(const Fields& fields) { return fields[0] == "-DOCSTART-"; }

bool is_header(const Fields& fields) {
  constexpr std::array<std::string_view, 7> names{"tag", "tags",   "label",  "labels",
                                                  "ner", "nertag", "nertags"};
  return fields.size() > 1 && std::ranges::count(names, column_key(fields.back())) > 0;
}

// What the first lines show of the file.
struct Shape {
  size_t word_lines = 0;
  size_t tagged_lines = 0;
  size_t width = 0;
  bool has_prefixes = false;
  // The first column numbers the words of each sentence.
  bool is_numbered = false;
};

Shape shape_of(LineReader& lines) {
  Shape shape;
  size_t numbered_lines = 0;
  for (size_t ahead = 0; ahead < sample_lines && lines.peek(ahead); ++ahead) {
    const Fields fields = fields_of(*lines.peek(ahead));
    if (fields.empty() || is_document_mark(fields) || fields[0].starts_with('#')) continue;
    ++shape.word_lines;
    if (!ends_in_tag(fields)) continue;
    if (shape.tagged_lines++ == 0) shape.width = fields.size();
    shape.has_prefixes |= has_prefix(fields.back());
    numbered_lines +=
        fields.size() > 2 && fields[0].find_first_not_of("0123456789") == std::string_view::npos;
  }
  shape.is_numbered = numbered_lines > 1 && numbered_lines == shape.tagged_lines;
  return shape;
}

// "#" and "#tag" are words too, so a line that has the shape of a word is one.
bool is_comment(const Fields& fields, const Shape& shape) {
  if (!fields[0].starts_with('#')) return false;
  if (fields.size() == 1 || (shape.width > 0 && fields.size() != shape.width)) return true;
  return !ends_in_tag(fields) && (shape.has_prefixes || fields[0] == "#" || fields[0].starts_with("# "));
}

void check_word(const Fields& fields, const Shape& shape, Place place) {
  if (fields.size() == 1) place.fail("expected a word and its tag, but found only {}", excerpt(fields[0]));
  if (shape.width > 0 && fields.size() != shape.width) {
    place.fail("expected {} columns with the tag last, but found {}", shape.width, fields.size());
  }
  const std::string_view tag = fields.back();
  if (tag.find_first_not_of("-0123456789") == std::string_view::npos) {
    place.fail("the tag {} is not a name; write tags such as O and B-PER", excerpt(tag));
  }
  if (shape.has_prefixes && !ends_in_tag(fields)) {
    place.fail("the tag {} is not O and, unlike the others, has no prefix such as B- or I-", excerpt(tag));
  }
}

}  // namespace

bool looks_like_conll(LineReader& lines) {
  const Shape shape = shape_of(lines);
  return 2 * shape.tagged_lines > shape.word_lines;
}

void read_conll(LineReader& lines, CorpusBuilder& builder) {
  const Shape shape = shape_of(lines);
  builder.begin_file(lines.source(), Annotation::entities, {});
  const bool needs_tags = builder.options().annotation == Annotation::entities;

  std::vector<std::string> words;
  std::vector<std::string> tags;
  int64_t first_line = 0;
  const auto end_sentence = [&] {
    if (words.empty()) return;
    builder.add_words(Fields(words.begin(), words.end()), Fields(tags.begin(), tags.end()), first_line);
    words.clear();
    tags.clear();
  };
  for (std::string line; lines.next(line);) {
    const Fields fields = fields_of(line);
    if (fields.empty() || is_document_mark(fields)) {
      end_sentence();
    } else if (first_line == 0 && is_header(fields)) {
      log::info("{}: read as a header", lines.place().name());
    } else if (!words.empty() || !is_comment(fields, shape)) {
      if (needs_tags) check_word(fields, shape, lines.place());
      if (words.empty()) first_line = lines.place().line;
      words.emplace_back(fields[shape.is_numbered && fields.size() > 1 ? 1 : 0]);
      tags.emplace_back(fields.back());
    }
  }
  end_sentence();
}

}  // namespace clary::data
