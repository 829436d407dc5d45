#include "base/unicode.h"

#include <gtest/gtest.h>

namespace clary {
namespace {

TEST(Unicode, TrimsEveryKindOfSpace) {
  EXPECT_EQ(trim("\u3000 東京 タワー\u00A0\r\n"), "東京 タワー");
  EXPECT_EQ(trim(" \t"), "");
}

TEST(Unicode, SlicesByCodePoint) {
  const CodePointIndex index("a😀東b");
  EXPECT_EQ(index.size(), 4);
  EXPECT_EQ(index.slice(1, 3), "😀東");
  EXPECT_EQ(index.slice(4, 4), "");
}

}  // namespace
}  // namespace clary
