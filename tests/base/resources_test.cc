#include "base/resources.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <string>

namespace roundel {
namespace {

// `files` are under /sys/fs/cgroup.
CgroupLimits LimitsOf(const std::string& memberships, std::map<std::string, std::string> files) {
  const std::filesystem::path root = testing::TempDir() + "cgroup-" + std::to_string(getpid());
  files["../../../proc/self/cgroup"] = memberships;
  for (const auto& [name, text] : files) {
    const std::filesystem::path path = (root / "sys/fs/cgroup" / name).lexically_normal();
    create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }
  const CgroupLimits limits = ReadCgroupLimits(root);
  remove_all(root);
  return limits;
}

TEST(Cgroup, Version2InAContainer) {
  const CgroupLimits limits = LimitsOf(
      "0::/", {{"cpu.max", "150000 100000"}, {"memory.max", "5000"}, {"memory.high", "max"}});
  EXPECT_EQ(limits.cores, 1.5);
  EXPECT_EQ(limits.memory_bytes, 5000U);
}

TEST(Cgroup, TheTightestOfTheGroupsAboveCounts) {
  const CgroupLimits limits = LimitsOf("0::/slice/a:b", {{"slice/cpu.max", "20000 10000"},
                                                         {"slice/memory.max", "9000"},
                                                         {"slice/a:b/cpu.max", "400000 100000"},
                                                         {"slice/a:b/memory.high", "7000"},
                                                         {"slice/other/memory.max", "1000"}});
  EXPECT_EQ(limits.cores, 2);
  EXPECT_EQ(limits.memory_bytes, 7000U);
}

TEST(Cgroup, Version1OnAHostAndInAContainer) {
  for (const std::string group : {"docker/c1/", ""}) {
    const CgroupLimits limits =
        LimitsOf("5:pids:/other\n4:memory:/docker/c1\n3:cpuacct,cpu:/docker/c1\n0::/",
                 {{"cpu/" + group + "cpu.cfs_quota_us", "50000"},
                  {"cpu/" + group + "cpu.cfs_period_us", "100000"},
                  {"memory/" + group + "memory.limit_in_bytes", "5000"},
                  {"memory/other/memory.limit_in_bytes", "1000"}});
    EXPECT_EQ(limits.cores, 0.5);
    EXPECT_EQ(limits.memory_bytes, 5000U);
  }
}

TEST(Cgroup, NothingLimits) {
  for (const CgroupLimits& limits :
       {LimitsOf("0::/", {{"cpu.max", "max 100000"}, {"memory.max", "max"}}),
        LimitsOf("2:memory:/\n1:cpu:/", {{"cpu/cpu.cfs_quota_us", "-1"},
                                         {"cpu/cpu.cfs_period_us", "100000"},
                                         {"memory/memory.limit_in_bytes", "9223372036854771712"}}),
        LimitsOf("0::/", {{"cpu.max", "100 0"}, {"memory.max", ""}}), LimitsOf("nonsense", {})}) {
    EXPECT_FALSE(limits.cores || limits.memory_bytes);
  }
}

}  // namespace
}  // namespace roundel
