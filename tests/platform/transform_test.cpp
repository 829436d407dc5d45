#include <gmock/gmock.h>

#include "platform/transform/records.h"
#include "support/properties.h"

namespace clary::platform {
namespace {

std::string select(const std::string& path, std::string_view document) {
  return to_json(JsonPath(path).select(parse_json(document, "a test")));
}

TEST(JsonPath, SelectsAsBatchTransformDoes) {
  EXPECT_EQ(select("$", "[1,2]"), "[1,2]");
  EXPECT_EQ(select("$[1:]", "[1,2,3]"), "[2,3]");
  EXPECT_EQ(select("$[:-1]", "[1,2,3]"), "[1,2]");
  EXPECT_EQ(select("$[0, -1]", "[1,2,3]"), "[1,3]");
  EXPECT_EQ(select("$.a[*].b", R"({"a":[{"b":1},{"b":2}]})"), "[1,2]");
  EXPECT_EQ(select(R"($['c',"a"])", R"({"a":1,"b":2,"c":3})"), R"({"c":3,"a":1})");
  for (const char* wrong : {"", "a", "$[", "$[1,'a']", "$..a", "$[1:2:3]", "$.b", "$[3]"})
    EXPECT_THROW(select(wrong, "[1]"), InputError) << wrong;
}

RC_GTEST_PROP(JsonPath, AnyTextSelectsOrIsRefused, ()) {
  const auto path = "$" + *rc::gen::container<std::string>(rc::gen::elementOf(std::string("$.[]:,*'-01a")));
  try {
    RC_ASSERT(!select(path, R"({"a":[[0,1],{"a":2}]})").empty());
  } catch (const InputError& error) {
    RC_ASSERT(std::string(error.what()).starts_with("the filter " + path));
  }
}

RC_GTEST_PROP(RecordSplitter, FindsTheRowsThatWereWrittenWhereverTheBytesAreCut, ()) {
  const auto cells = *rc::gen::container<std::vector<std::string>>(
      rc::gen::container<std::string>(rc::gen::elementOf(std::string("a,\"\n\r "))));
  std::vector<std::string> rows;
  std::string file = *rc::gen::element("", "\xEF\xBB\xBF");
  for (const std::string& cell : cells) {
    std::string row = "\"";
    for (const char byte : cell) row.append(byte == '"' ? 2 : 1, byte);
    file += rows.emplace_back(row + "\",5\" nails") + *rc::gen::element("\n", "\r\n", "\n\n", "\r");
  }
  std::vector<std::string> found;
  RecordSplitter splitter(true, 1000, [&](std::string_view record, int64_t) { found.emplace_back(record); });
  const size_t piece = *rc::gen::inRange(1, 20);
  for (size_t start = 0; start < file.size(); start += piece) splitter.write(file.substr(start, piece));
  splitter.finish();
  RC_ASSERT(found == rows);
}

std::vector<int64_t> first_lines_of(bool is_csv, std::string_view file) {
  std::vector<int64_t> lines;
  RecordSplitter splitter(is_csv, 1000, [&](std::string_view, int64_t line) { lines.push_back(line); });
  splitter.write(file);
  splitter.finish();
  return lines;
}

TEST(RecordSplitter, CountsEachLineBreakOnce) {
  EXPECT_THAT(first_lines_of(true, "a\r\n\"b\r\nb\"\rc\n\nd"), testing::ElementsAre(1, 2, 4, 6));
  EXPECT_THAT(first_lines_of(false, "a\ra\r\nb\r"), testing::ElementsAre(1, 2));
  EXPECT_THAT(first_lines_of(false, "a\r"), testing::ElementsAre(1));
}

TEST(RecordSplitter, RefusesWhatItWouldCutWrongly) {
  for (const auto& [file, cause] :
       {std::pair("a\rb\r", "carriage returns"), {"\xFF\xFEx", "UTF-16"}, {"\x1F\x8B\x08", "Gzip"}}) {
    EXPECT_THAT([text = file] { first_lines_of(false, text); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr(cause)));
  }
}

TEST(InputFilter, KeepsAnEmptyCellAsARow) {
  const TransformSpec spec{.content_type = "text/csv", .input_filter = JsonPath("$[1:]")};
  EXPECT_EQ(filter_input(spec, "7,"), R"("")");
  EXPECT_EQ(filter_input(spec, "7, "), R"(" ")");
  EXPECT_EQ(filter_input(spec, "7,,"), ",");
}

}  // namespace
}  // namespace clary::platform
