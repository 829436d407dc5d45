#include "base/machine.h"

#include <gtest/gtest.h>

namespace clary {
namespace {

TEST(CgroupQuota, IsTheTightestAmongAGroupAndItsAncestors) {
  const TemporaryDirectory mount;
  fs::create_directories(mount.path() / "pod/container");
  write_file(mount.path() / "pod/container/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_core_quota("0::/pod/container\n", mount.path()), std::nullopt);
  write_file(mount.path() / "pod/cpu.max", "150000 100000\n");
  write_file(mount.path() / "cpu.max", "400000 100000\n");
  EXPECT_EQ(cgroup_core_quota("0::/pod/container\n", mount.path()), 1.5);
}

TEST(CgroupQuota, ReadsVersionOne) {
  const TemporaryDirectory mount;
  fs::create_directories(mount.path() / "cpu,cpuacct");
  write_file(mount.path() / "cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  write_file(mount.path() / "cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_core_quota("5:memory:/docker/a\n4:cpu,cpuacct:/docker/a\n", mount.path()), 2);
}

}  // namespace
}  // namespace clary
