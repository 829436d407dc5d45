#include "support/properties.h"

#include "base/unicode.h"
#include "data/csv.h"
#include "fixture.h"

namespace clary::data {
namespace {

using Properties = Reading;

std::string pick(const Lines& choices) { return *rc::gen::elementOf(choices); }

std::string string_of(const Lines& pieces) {
  std::string text;
  for (const std::string& piece : *rc::gen::container<Lines>(rc::gen::elementOf(pieces))) text += piece;
  return text;
}

std::string awkward_text() {
  static const Lines pieces{"a", "語", " ", ",", ";", "\t", "\"", "\n", "#"};
  return *rc::gen::scale(0.1, rc::gen::exec([] { return string_of(pieces) + "z" + string_of(pieces); }));
}

// Quotes only where it must, as pandas and Excel do.
std::string as_cell(const std::string& text, const std::string& delimiter) {
  if (text.find_first_of("\"\n" + delimiter) == std::string::npos) return text;
  std::string cell = "\"";
  for (const char byte : text) cell.append(byte == '"' ? 2 : 1, byte);
  return cell + '"';
}

RC_GTEST_FIXTURE_PROP(Properties, WrittenTablesReadBack, (bool label_comes_first)) {
  const std::string delimiter = pick({",", ";", "\t"});
  const std::string line_end = pick({"\n", "\r\n"});
  const auto row = [&](const std::string& text, const std::string& label) {
    return (label_comes_first ? label + delimiter + text : text + delimiter + label) + line_end;
  };
  std::string file = row("text", "label");
  Lines expected;
  for (int left = *rc::gen::inRange(1, 8); left > 0; --left) {
    const std::string text = awkward_text();
    // In a TSV, such a cell is also two whole rows with literal quotes.
    RC_PRE(delimiter != "\t" || text.find('\t') == std::string::npos || text.find('\n') == std::string::npos);
    file += row(as_cell(text, delimiter), std::to_string(left));
    expected.push_back(fmt::format("{}={}", text, left));
  }
  RC_ASSERT(read("a.csv", file) == expected);
}

RC_GTEST_PROP(ParseCsvProperties, WrittenRowsReadBack, ()) {
  const std::vector<Lines> rows{{awkward_text(), awkward_text()}, {awkward_text()}};
  const std::string body =
      as_cell(rows[0][0], ",") + "," + as_cell(rows[0][1], ",") + "\n" + as_cell(rows[1][0], ",");
  RC_ASSERT(parse_csv(body, "body") == rows);
}

RC_GTEST_FIXTURE_PROP(Properties, WrittenConllReadsBack, ()) {
  const std::string separator = pick({" ", "\t"});
  const bool marks_ends = *rc::gen::arbitrary<bool>();
  std::string file;
  Example expected;
  for (int groups = *rc::gen::inRange(1, 8); groups > 0; --groups) {
    const std::string type = pick({"", "PER", "creative-work"});
    const int start = count_code_points(expected.text);
    for (int word = 0, last = *rc::gen::inRange(0, 3); word <= last; ++word) {
      const std::string text = pick({"#", "\"", "語", "O", "#tag", "a,b"});
      const char prefix = "IBES"[(word == 0 ? 1 : 0) + (marks_ends && word == last ? 2 : 0)];
      file +=
          fmt::format("{}{}{}\n", text, separator, type.empty() ? "O" : fmt::format("{}-{}", prefix, type));
      expected.text += text + " ";
    }
    if (!type.empty()) expected.entities.push_back({start, count_code_points(expected.text) - 1, type});
  }
  expected.text.pop_back();
  RC_ASSERT(read("a.conll", file) == describe({.examples = {expected}}));
}

RC_GTEST_FIXTURE_PROP(Properties, AnyBytesGiveValidTextOrNameTheFile, (const std::string& bytes)) {
  const Lines syntax{"text", "label", ",",    ";", "\t", " ",   "\"", "\n",
                     "\r",   "\n",    "sep=", "#", "O",  "B-X", "1",  "語"};
  const Lines members{R"("text":"ab",)",           R"("text":7,)",
                      R"("label":[[0,1,"X"]],)",   R"("label":[{"span":[]}],)",
                      R"("tokens":["a",""],)",     R"("tags":["","B-"],)",
                      R"("inputs":{"inputs":1},)", R"("features":["a","b"],)",
                      R"("label":1e400,)",         "}\n{"};
  for (const std::string& file : {bytes, string_of(syntax), "{" + string_of(members) + "}"}) {
    for (const char* name : {"a.csv", "a.tsv", "a.jsonl", "a.conll", "a.txt"}) {
      options.annotation = *rc::gen::element<std::optional<Annotation>>(
          std::nullopt, Annotation::none, Annotation::labels, Annotation::entities);
      Lines examples;
      try {
        examples = read(name, file);
      } catch (const InputError& error) {
        RC_ASSERT(std::string_view(error.what()).find(name) != std::string_view::npos);
      }
      for (const std::string& example : examples) require_utf8(example, name);
    }
  }
}

}  // namespace
}  // namespace clary::data
