#include "html/page.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/base64.h"
#include "base/hash.h"
#include "html/chart.h"
#include "html/escape.h"

namespace clary::html {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Page, KeepsTextAsTextEverywhere) {
  const std::string text = "</script><img src=\"x\"> & '日本語'\xFF";
  const std::string parts = note(text) + badge(text, text) + fact_list({{text, text}}) +
                            table({{text}, {{text}}}) +
                            charts({{.title = text, .x_title = text, .lines = {{text, {{1, 2}}}}}});
  const std::string whole = page(text, section(text, parts));
  EXPECT_THAT(whole, Not(HasSubstr("<img")));
  EXPECT_THAT(whole, Not(HasSubstr("\"x\"> ")));
  EXPECT_THAT(whole, Not(HasSubstr("\xFF")));
  EXPECT_THAT(
      whole,
      HasSubstr("<title>&#60;/script&#62;&#60;img src=&#34;x&#34;&#62; &#38; &#39;日本語&#39;�</title>"));
}

TEST(Page, AllowsExactlyItsOwnScriptsAndStyles) {
  const std::string whole = page("title", "");
  EXPECT_THAT(whole, HasSubstr("default-src 'none'"));
  EXPECT_THAT(whole, Not(HasSubstr("unsafe-")));
  int count = 0;
  for (const std::string tag : {"style>", "script>"}) {
    for (size_t start = whole.find("<" + tag); start != std::string::npos;
         start = whole.find("<" + tag, start)) {
      start += tag.size() + 1;
      const std::string source = whole.substr(start, whole.find("</" + tag, start) - start);
      EXPECT_NE(whole.find("'sha256-" + encode_base64(hash_of(HashKind::sha256, source))), std::string::npos);
      ++count;
    }
  }
  EXPECT_EQ(count, 3);
}

TEST(Chart, LeavesAGapForAValueThatIsNotFinite) {
  EXPECT_THAT(charts({{.lines = {{"loss", {{0, 0.1}, {1, NAN}}}}}}), HasSubstr(escape(R"("y":[0.1,null])")));
}

}  // namespace
}  // namespace clary::html
