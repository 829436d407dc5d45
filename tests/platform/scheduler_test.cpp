#include "platform/jobs/scheduler.h"

#include <gmock/gmock.h>

namespace clary::platform {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Requests = std::vector<Resources>;

const Settings two_cores{.cores = 2, .memory_gb = 16};

TEST(Scheduler, CapsAJobByTheMachine) {
  const Resources huge = reservation_for("ml.p4d.24xlarge", 8, two_cores);
  EXPECT_EQ(std::pair(huge.cores, huge.memory_gb), std::pair(2, 12.0));
  const Resources pair = reservation_for("ml.c5.2xlarge", 2, {.cores = 64, .memory_gb = 256});
  EXPECT_EQ(std::pair(pair.cores, pair.memory_gb), std::pair(16, 32.0));
}

TEST(Scheduler, NoJobOvertakesAnother) {
  EXPECT_THAT(admit({4, 64}, Requests{{2, 8}}, Requests{{4, 8}, {1, 1}}), IsEmpty());
  EXPECT_THAT(admit({4, 64}, {}, Requests{{2, 8}, {1, 1}, {1, 60}, {1, 1}}), ElementsAre(0, 1));
}

TEST(Scheduler, OnTwoCoresAJobAnEndpointAndItsUpdateAllRun) {
  const Resources job = reservation_for("ml.m5.24xlarge", 1, two_cores);
  const Resources endpoint{0, 2};
  EXPECT_THAT(admit({2, 16}, Requests{job}, Requests{job, endpoint, endpoint}), ElementsAre(1, 2));
  EXPECT_THAT(admit({2, 16}, Requests(4, endpoint), Requests{job}), ElementsAre(0));
}

TEST(Ledger, EndpointsKeepTheirShareAndGiveItBack) {
  Ledger ledger;
  ASSERT_THAT(ledger.admit_jobs({4, 16}, {}, Requests{{2, 8}, {2, 8}}), ElementsAre(0, 1));
  const auto old_version = ledger.reserve_memory({4, 16}, 100);
  auto new_version = ledger.reserve_memory({4, 16}, 100);
  EXPECT_TRUE(old_version && new_version);
  EXPECT_FALSE(ledger.reserve_memory({4, 16}, 1));
  EXPECT_THAT(ledger.admit_jobs({4, 16}, {{2, 8}}, Requests{{2, 6}}), IsEmpty());
  new_version.reset();
  EXPECT_THAT(ledger.admit_jobs({4, 16}, {{2, 8}}, Requests{{2, 6}}), ElementsAre(0));
}

}  // namespace
}  // namespace clary::platform
