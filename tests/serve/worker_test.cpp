#include "serve/handlers/worker.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "support/properties.h"

namespace clary::serve {
namespace {

TEST(WorkerAnswer, KeepsOnlyWhatAHandlerMaySet) {
  const net::Response response =
      response_of(201, "content-type\na/b\nCONTENT-length\n1\nBad: name\nx\nX-Empty\n\nX-Last\na\rb", "body");
  EXPECT_EQ(response.status, 201);
  EXPECT_EQ(response.content_type, "a/b");
  EXPECT_EQ(response.headers, (net::Headers{{"X-Empty", ""}, {"X-Last", "a b"}}));
  EXPECT_EQ(response.body, "body");
  EXPECT_EQ(response_of(101, "", "").status, 500);
}

RC_GTEST_PROP(WorkerAnswer, NoHeaderCanStartAnother, (const std::vector<std::string>& lines)) {
  std::string headers;
  for (const std::string& line : lines)
    headers += (*rc::gen::arbitrary<bool>() ? "Name\n" : "") + line + "\n";
  for (const auto& [name, value] : response_of(200, headers, "").headers) {
    RC_ASSERT(!name.empty() && name.find_first_of(": \r\n") == std::string::npos);
    RC_ASSERT(std::ranges::none_of(value, [](unsigned char c) { return c < ' '; }));
  }
}

}  // namespace
}  // namespace clary::serve
