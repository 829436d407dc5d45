#include "base/json.h"

#include <cmath>

#include "support/errors.h"
#include "support/properties.h"

namespace clary {
namespace {

using testing::HasSubstr;

TEST(Json, PrintsNumbersAsPeopleReadThem) {
  EXPECT_EQ(to_json(json::array{0.5, 1.0, 3, json_number(0.1F), NAN}), "[0.5,1.0,3,0.1,null]");
}

TEST(Json, IndentsNestedValues) {
  EXPECT_EQ(to_indented_json(parse_json(R"({"a":[1],"b":{}})", "text")),
            "{\n  \"a\": [\n    1\n  ],\n  \"b\": {}\n}\n");
}

TEST(Json, ErrorsNameTheSourceAndTheCause) {
  EXPECT_THAT(input_error_of([] { parse_json("{\"a\": }", "body"); }),
              HasSubstr("body: invalid JSON at byte 6"));
  EXPECT_THAT(input_error_of([] { parse_json("\"\xFF\"", "body"); }), HasSubstr("invalid UTF-8 at byte 1"));
  EXPECT_THAT(input_error_of([] { parse_json(std::string(1000, '['), "body"); }), HasSubstr("too deep"));
  EXPECT_THAT(input_error_of([] { json_member<int64_t>({{"size", "big"}}, "size"); }),
              HasSubstr("\"size\" must be"));
}

TEST(Json, ReadsDecimalsExactly) {
  EXPECT_EQ(to_json(parse_json("0.3", "text")), "0.3");
  EXPECT_EQ(to_json(parse_json(" [2e-05, -0.7, 1.1e-7, 4.35] ", "text")), "[2e-05,-0.7,1.1e-07,4.35]");
  EXPECT_THAT(input_error_of([] { parse_json("1 2", "body"); }), HasSubstr("extra data"));
}

RC_GTEST_PROP(Json, NumbersSurvivePrintingAndParsing, (double number)) {
  RC_ASSERT(parse_json(to_json(number), "text").as_double() == number);
}

RC_GTEST_PROP(Json, TextSurvivesPrintingAndParsing, ()) {
  const auto text = *rc::gen::container<std::string>(rc::gen::inRange<char>(0, 127));
  const json::value value = json::object{{text, json::array{text}}};
  RC_ASSERT(parse_json(to_json(value), "text") == value);
}

}  // namespace
}  // namespace clary
