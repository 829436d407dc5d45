#include "fixture.h"

namespace clary::data {
namespace {

using Json = Reading;

TEST_F(Json, LinesAndArraysAreAlike) {
  for (const std::string_view saved : {
           "{\"text\": \"a\", \"label\": 1}\r\n\r\n{\"label\": 0, \"Text\": \"b\"}",
           R"([{"text": "a", "label": 1}, {"text": "b", "label": 0}])",
           "[\n {\n  \"text\": \"a\",\n  \"label\": 1\n },\n {\n  \"text\": \"b\",\n  \"label\": 0\n }\n]\n",
           R"({"features": ["a"], "label": [1]} {"features": ["b"], "label": [0]})",
           R"({"inputs": "a", "label": 1} {"inputs": "b", "label": 0.0})",
       }) {
    EXPECT_EQ(read("a.json", saved), (Lines{"a=1", "b=0"})) << saved;
  }
}

TEST_F(Json, RequestFormsHoldPairs) {
  options.annotation = Annotation::none;
  EXPECT_EQ(read("a.jsonl", R"({"features": ["a", "b"]})"), Lines{"a|b"});
  EXPECT_EQ(read("a.jsonl", R"({"inputs": {"text": "a", "text_pair": "b"}})"), Lines{"a|b"});
}

TEST_F(Json, LabelsKeepTheirTypes) {
  EXPECT_EQ(read("a.jsonl", R"({"text": "a", "label": "1"} {"text": "b", "label": true}
                               {"text": "c", "label": null} {"label": 2} {"text": "d", "label": -2})"),
            (Lines{"a=\"1\"", "b=true", "d=-2"}));
  EXPECT_THAT(log, AllOf(HasSubstr("1 row with no text"), HasSubstr("1 row with no label")));
}

TEST_F(Json, FaultsNameTheLine) {
  const std::string good = "{\"text\": \"a\", \"label\": 1}\n";
  EXPECT_THAT(error("a.jsonl", good + "{\"text\": \"b\"\n" + good),
              HasSubstr("a.jsonl, line 2: invalid JSON"));
  EXPECT_THAT(error("a.jsonl", good + "{\"text\": \"b\""), HasSubstr("line 2: invalid JSON"));
  EXPECT_THAT(error("a.jsonl", good + R"({"text": "\ud800"})"), HasSubstr("line 2: invalid JSON"));
  EXPECT_THAT(error("a.jsonl", good + "7\n"), HasSubstr("line 2: expected a JSON object"));
  EXPECT_THAT(error("a.jsonl", good + R"({"text": "b", "label": [1, 2]})"),
              HasSubstr("line 2: \"label\" must be one"));
  EXPECT_THAT(error("a.json", "[" + good), HasSubstr("ends before the JSON array"));
}

TEST_F(Json, SpansComeInSeveralForms) {
  for (const std::string spans : {
           R"("entities": [{"name": "東京", "span": [2, 4], "type": "LOC"}])",
           R"("spans": [{"start": 2, "end": 4, "label": "LOC"}], "tokens": [{"text": "x"}])",
           R"("entities": [{"start_offset": 2, "end_offset": 4, "label": "LOC"}])",
           R"("label": [[2, 4, "LOC"]])",
       }) {
    EXPECT_EQ(read("a.jsonl", R"({"id": 1, "text": "😀 東京へ", )" + spans + "}"), Lines{"😀 東京へ[2,4)LOC"})
        << spans;
  }
}

TEST_F(Json, SpansAreSortedAndMayBeEmpty) {
  EXPECT_EQ(
      read("a.jsonl", R"({"text": "no", "label": []} {"text": "ab", "label": [[1, 2, "Y"], [0, 1, "X"]]})"),
      (Lines{"no", "ab[0,1)X[1,2)Y"}));
  options.annotation = Annotation::entities;
  EXPECT_EQ(read("a.jsonl", R"({"text": "no", "entities": []})"), Lines{"no"});
  EXPECT_THAT(error("a.jsonl", R"({"text": "no", "label": 1})"), HasSubstr("has no entities"));
}

TEST_F(Json, BadSpansNameTheLine) {
  const auto error_of = [&](const std::string& spans) {
    return error("a.jsonl", "\n{\"text\": \"Ann ran\", \"entities\": [" + spans + "]}");
  };
  EXPECT_THAT(error_of(R"([0, 8, "PER"])"), HasSubstr("line 2: the entity [0, 8) is empty or outside"));
  EXPECT_THAT(error_of(R"([3, 3, "PER"])"), HasSubstr("empty or outside"));
  EXPECT_THAT(error_of(R"([0, 3, "PER"], [2, 5, "ORG"])"),
              HasSubstr("line 2: the entities [0, 3) and [2, 5) overlap"));
  EXPECT_THAT(error_of(R"([0, 3, 1])"), HasSubstr("a type name"));
  EXPECT_THAT(error_of(R"({"start": 1, "end": 4, "type": "PER", "text": "Ann"})"),
              HasSubstr("the text has \"nn \""));
}

TEST_F(Json, TokensHaveNamedTags) {
  const std::string_view tagged =
      R"({"tokens": ["Zoë", "Li", " ", "ran"], "ner_tags": ["B-PER", "I-PER", "O", "O"]})";
  EXPECT_EQ(read("a.jsonl", tagged), Lines{"Zoë Li ran[0,6)PER"});
  EXPECT_THAT(error("a.jsonl", R"({"tokens": ["a"], "ner_tags": [0]})"), HasSubstr("matched by name"));
  EXPECT_THAT(error("a.jsonl", R"({"tokens": ["a", "b"], "tags": ["O"]})"),
              HasSubstr("line 1: 2 words have 1 tags"));
  options.annotation = Annotation::none;
  EXPECT_EQ(read("a.jsonl", tagged), Lines{"Zoë Li ran"});
}

}  // namespace
}  // namespace clary::data
