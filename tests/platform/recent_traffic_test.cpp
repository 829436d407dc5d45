#include "platform/endpoints/recent_traffic.h"

#include <gtest/gtest.h>

namespace clary::platform {
namespace {

TEST(RecentTraffic, GivesPercentilesOfTheLastHour) {
  RecentTraffic recent;
  recent.count("a", 0, 9, true);
  for (int i = 1; i <= 1000; ++i) recent.count("a", RecentTraffic::span + 100 * i, i / 1000.0, i % 100 == 0);
  Traffic total;
  for (const auto& [start, traffic] : recent.of("a", RecentTraffic::span + 100'000)) total.add(traffic);
  EXPECT_EQ(total.requests, 1000);
  EXPECT_EQ(total.failures, 10);
  for (const double share : {0.01, 0.5, 0.9, 0.99}) EXPECT_NEAR(total.seconds_at(share), share, 0.03 * share);
  EXPECT_TRUE(recent.of("a", 3 * RecentTraffic::span).empty());
  EXPECT_TRUE(recent.of("b", 0).empty());
}

}  // namespace
}  // namespace clary::platform
