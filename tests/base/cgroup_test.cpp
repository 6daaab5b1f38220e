#include "base/cgroup.h"

#include "tests/support/fixtures.h"

namespace convoy {
namespace {

CpuQuota quota_with(const test::TempFolder& root, const std::map<std::string, std::string>& files) {
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    write_file(root / name, text);
  }
  return cpu_quota(root.path()).value_or(CpuQuota());
}

TEST(CpuQuota, IsTheTightestAboveTheProcessAndNamesItsCgroup) {
  const test::TempFolder root;
  const CpuQuota first = quota_with(root, {{"proc/self/cgroup", "0::/a/task\n"},
                                           {"sys/fs/cgroup/a/cpu.max", "750000 100000\n"},
                                           {"sys/fs/cgroup/b/cpu.max", "750000 100000\n"},
                                           {"sys/fs/cgroup/a/task/cpu.max", "max 100000\n"}});
  const CpuQuota second = quota_with(root, {{"proc/self/cgroup", "0::/b\n"}});
  EXPECT_EQ(first.cores, 8);
  EXPECT_EQ(second.cores, 8);
  EXPECT_NE(first.cgroup, second.cgroup);
}

TEST(CpuQuota, IsReadUnderVersionOneToo) {
  const test::TempFolder root;
  const std::string quota = "sys/fs/cgroup/cpu/cpu.cfs_quota_us";
  const CpuQuota none = quota_with(root, {{"proc/self/cgroup", "4:cpu,cpuacct:/docker/1f\n"},
                                          {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"},
                                          {quota, "-1\n"}});
  EXPECT_EQ(none.cores, 0);
  EXPECT_EQ(quota_with(root, {{quota, "200000\n"}}).cores, 2);
}

}  // namespace
}  // namespace convoy
