#include "serve/torchserve/form.h"

#include "net/url.h"
#include "support/errors.h"
#include "support/properties.h"

namespace clary::serve::torchserve {
namespace {

using testing::HasSubstr;

net::Request request_of(const std::string& type, const std::string& body) {
  return {.body = body, .headers = {{"content-type", type}}};
}

net::Request multipart_of(const std::vector<std::string>& values) {
  std::string body;
  for (size_t index = 0; index < values.size(); ++index) {
    body += fmt::format(
        "--a cut\r\nContent-Disposition: form-data; filename=\"x\"; name=\"f{}\"\r\nContent-Type: Text/CSV; "
        "q=1\r\n\r\n{}\r\n",
        index, values[index]);
  }
  return request_of("multipart/form-data; boundary=\"a cut\"", body + "--a cut--\r\n");
}

rc::Gen<std::string> awkward_text() {
  const auto piece =
      rc::gen::oneOf(rc::gen::arbitrary<std::string>(),
                     rc::gen::element<std::string>("\r\n", "\r\n\r\n", "--", "\r\n--a c", "&", "="));
  return rc::gen::map(rc::gen::resize(8, rc::gen::container<std::vector<std::string>>(piece)),
                      [](const auto& pieces) {
                        std::string text;
                        for (const std::string& one : pieces) text += one;
                        return text;
                      });
}

RC_GTEST_PROP(Form, MultipartValuesComeBackWhole, ()) {
  const auto values = *rc::gen::resize(5, rc::gen::container<std::vector<std::string>>(awkward_text()));
  const std::vector<Field> fields = fields_of(multipart_of(values));
  RC_ASSERT(fields.size() == values.size());
  for (size_t index = 0; index < values.size(); ++index) {
    RC_ASSERT(fields[index].name == fmt::format("f{}", index));
    RC_ASSERT(fields[index].content_type == "text/csv");
    RC_ASSERT(fields[index].value == values[index]);
  }
}

RC_GTEST_PROP(Form, ATruncatedOneIsRefused, ()) {
  net::Request request = multipart_of({*awkward_text(), *awkward_text()});
  request.body.resize(*rc::gen::inRange<size_t>(0, request.body.size() - 2));
  RC_ASSERT_THROWS_AS(fields_of(request), InputError);
}

RC_GTEST_PROP(Form, AUrlEncodedValueBecomesTheBody, ()) {
  const std::string value = *awkward_text();
  net::Request request =
      request_of("application/x-www-form-urlencoded", "a=1&data=" + net::percent_encode(value));
  unwrap_form(request, false);
  RC_ASSERT(request.body == value);
  RC_ASSERT(request.header("Content-Type").empty());
}

TEST(Form, WhatCurlMislabelsIsKeptAndItsTypeGuessed) {
  for (const auto& [body, type] :
       std::map<std::string, std::string>{{"x=1 is 100% fine", "text/plain"},
                                          {"[sic] a+b", "text/plain"},
                                          {R"( {"a": "b=c"})", "application/json"}}) {
    net::Request request = request_of("application/x-www-form-urlencoded", body);
    unwrap_form(request, true);
    EXPECT_EQ(request.body, body);
    EXPECT_EQ(request.header("Content-Type"), type);
  }
}

TEST(Form, HasLimits) {
  EXPECT_THAT(input_error_of([] { fields_of(multipart_of(std::vector<std::string>(max_fields + 1))); }),
              HasSubstr("more than 1000 fields"));
  EXPECT_THAT(input_error_of([] { fields_of(request_of("multipart/form-data", "")); }),
              HasSubstr("no boundary"));
}

}  // namespace
}  // namespace clary::serve::torchserve
