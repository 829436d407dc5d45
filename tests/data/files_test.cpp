#include <cstdio>

#include "fixture.h"

namespace clary::data {
namespace {

using Files = Reading;
using namespace std::string_view_literals;

// "text,label\nfine,1\nbad,0\n"
constexpr auto gzipped =
    "\x1F\x8B\x08\x00\x00\x00\x00\x00\x02\x03\x2B\x49\xAD\x28\xD1\xC9\x49\x4C\x4A\xCD\xE1\x4A"
    "\xCB\xCC\x4B\xD5\x31\xE4\x4A\x4A\x4C\xD1\x31\xE0\x02\x00\x0C\x46\x61\x1E\x18\x00\x00\x00"sv;

TEST_F(Files, GzipIsKnownByItsContent) {
  EXPECT_EQ(read("a.csv.gz", gzipped), (Lines{"fine=1", "bad=0"}));
  EXPECT_EQ(read("a.csv", gzipped), (Lines{"fine=1", "bad=0"}));
}

TEST_F(Files, DamagedGzipIsAnError) {
  for (size_t size = 2; size < gzipped.size(); ++size) {
    EXPECT_THAT(error("a.csv.gz", gzipped.substr(0, size)),
                AllOf(HasSubstr("a.csv.gz"), HasSubstr("truncated")));
  }
  std::string wrong_checksum(gzipped);
  wrong_checksum[gzipped.size() - 6] ^= 1;
  EXPECT_THAT(error("a.csv.gz", wrong_checksum), HasSubstr("corrupt"));
}

TEST_F(Files, ByteOrderMarkOverridesTheEncoding) {
  options = {.annotation = Annotation::none, .encoding = "Shift_JIS"};
  EXPECT_EQ(read("a.txt", "\xEF\xBB\xBFé"), Lines{"é"});
  EXPECT_EQ(read("a.txt", "\xFF\xFE\xE9\0\r\0\n\0z\0"sv), (Lines{"é", "z"}));
  EXPECT_EQ(read("a.txt", "\xFE\xFF\0\xE9"sv), Lines{"é"});
}

TEST_F(Files, OtherEncodingsAreNamedNotGuessed) {
  const std::string_view shift_jis = "text,label\nok,1\n\x97\xC7\x82\xA2,0\n";
  EXPECT_THAT(error("a.csv", shift_jis), AllOf(HasSubstr("a.csv, line 3"), HasSubstr("--encoding")));
  options.encoding = "Shift_JIS";
  EXPECT_EQ(read("a.csv", shift_jis), (Lines{"ok=1", "良い=0"}));
  EXPECT_THAT(error("a.csv", "text,label\nok,\x97"), HasSubstr("line 2: not valid Shift_JIS"));
  options.encoding = "Klingon";
  EXPECT_THAT(error("a.csv", shift_jis), HasSubstr("unknown --encoding"));
}

TEST_F(Files, CharactersAndLineEndsSurviveBlockBoundaries) {
  options = {.annotation = Annotation::none, .keep_empty_texts = true};
  for (size_t length = 65530; length < 65538; ++length) {
    const std::string long_line = std::string(length, 'a') + "語";
    EXPECT_EQ(read("a.txt", long_line + "\r\nb"), (Lines{long_line, "b"}));
    EXPECT_THAT(error("a.txt", long_line + "\r\nb\r\n\xFF"), HasSubstr("line 3"));
  }
}

TEST_F(Files, BinaryFormatsAreNamed) {
  EXPECT_THAT(error("a.csv", "PK\x03\x04\x14"), HasSubstr(".xlsx"));
  EXPECT_THAT(error("a.parquet", "PAR1\x15\x04"), HasSubstr("Parquet"));
  EXPECT_THAT(error("a.csv", "t\0e\0x\0t\0"sv), HasSubstr("UTF-16LE"));
}

TEST_F(Files, MissingAndEmptyFilesAreErrors) {
  EXPECT_THAT(input_error_of([&] { load(folder.path() / "absent.csv"); }), HasSubstr("No such file"));
  EXPECT_THAT(input_error_of([&] { load(folder.path()); }), HasSubstr("has no .csv"));
  EXPECT_THAT(error("a.csv", ""), HasSubstr("no examples"));
  EXPECT_THAT(error("a.csv", "text,label\n"), HasSubstr("no examples"));
}

TEST_F(Files, FolderIsReadInOrderOfName) {
  save("b.jsonl", R"({"text": "second", "label": 0})");
  save("a.csv", "label,text\n1.0,first\n");
  save(".hidden.csv", "text,label\nhidden,1\n");
  save("README.txt", "About these files");
  save("model.bin", "\xFF");
  EXPECT_EQ(describe(load(folder.path())), (Lines{"first=1", "second=0"}));
  EXPECT_THAT(log, AllOf(HasSubstr("README.txt"), HasSubstr("model.bin"), testing::Not(HasSubstr("hidden"))));

  save("c.conll", "Ann\tB-PER\n");
  EXPECT_THAT(input_error_of([&] { load(folder.path()); }), HasSubstr("c.conll has entities"));
}

TEST_F(Files, StandardInputIsKnownByItsContent) {
  options.annotation = Annotation::none;
  const auto piped = [&](std::string_view bytes) {
    EXPECT_NE(std::freopen(save("piped", bytes).c_str(), "r", stdin), nullptr);
    return describe(load("-"));
  };
  EXPECT_EQ(piped(gzipped), (Lines{"fine", "bad"}));
  EXPECT_EQ(piped(R"({"inputs": "fine"})"), Lines{"fine"});
  EXPECT_EQ(piped("Ann B-PER\nran O\n"), Lines{"Ann ran"});
  EXPECT_EQ(piped("[ad] Good, cheap\n\"Bad\", slow\n"), (Lines{"[ad] Good, cheap", "\"Bad\", slow"}));
}

TEST_F(Files, EmptyTextsAreKeptOnRequest) {
  options.annotation = Annotation::none;
  EXPECT_EQ(read("a.txt", "one\n\ntwo\n"), (Lines{"one", "two"}));
  options.keep_empty_texts = true;
  EXPECT_EQ(read("a.txt", "one\n\ntwo\n"), (Lines{"one", "", "two"}));
  EXPECT_EQ(read("a.csv", "id,text\n1,one\n2,\n"), (Lines{"one", ""}));
  EXPECT_EQ(read("a.csv", "text\none\n\"\"\n"), (Lines{"one", ""}));
}

}  // namespace
}  // namespace clary::data
