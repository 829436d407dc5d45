#include "console/passes.h"

#include "support/properties.h"

namespace clary::console {
namespace {

const platform::Keys keys{"access", "secret"};

TEST(Passes, AllowOneThingUntilTheirTime) {
  const std::string pass = make_pass(keys, "download a", 1000);
  EXPECT_TRUE(allows(keys, pass, "download a", 999));
  EXPECT_FALSE(allows(keys, pass, "download a", 1000));
  EXPECT_FALSE(allows(keys, pass, "download b", 999));
  EXPECT_FALSE(allows({"access", "another"}, pass, "download a", 999));
  EXPECT_FALSE(allows(keys, "", "download a", -1));
}

RC_GTEST_PROP(Passes, DoNotSurviveAChange, (char letter)) {
  std::string pass = make_pass(keys, "session", 5000);
  char& changed = pass[*rc::gen::inRange<size_t>(0, pass.size())];
  RC_PRE(changed != letter);
  changed = letter;
  RC_ASSERT(!allows(keys, pass, "session", 0));
}

}  // namespace
}  // namespace clary::console
