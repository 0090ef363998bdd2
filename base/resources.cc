#include "base/resources.h"

#include <absl/strings/str_split.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>
#include <vector>

#include "base/check.h"
#include "base/threads.h"

namespace roundel {
namespace {

// A group without a limit says "max" or -1, or in version 1 gives a number of bytes above this.
constexpr int64_t kNoCgroupLimit = int64_t{1} << 62;

std::optional<int64_t> ReadLimit(std::istream& file) {
  int64_t limit = 0;
  if (file >> limit && limit > 0 && limit < kNoCgroupLimit) return limit;
  return std::nullopt;
}

template <typename T>
void Tighten(std::optional<T>& limit, T to) {
  limit = std::min(limit.value_or(to), to);
}

void ReadCpuQuota(std::istream& quota_file, std::istream& period_file, CgroupLimits& limits) {
  const std::optional<int64_t> quota = ReadLimit(quota_file);
  const std::optional<int64_t> period = ReadLimit(period_file);
  if (quota && period) Tighten(limits.cores, static_cast<double>(*quota) / *period);
}

// Of these files, a group has only those of its own version and controllers.
void ReadOneCgroup(const std::filesystem::path& group, CgroupLimits& limits) {
  std::ifstream both(group / "cpu.max");
  ReadCpuQuota(both, both, limits);
  std::ifstream quota(group / "cpu.cfs_quota_us");
  std::ifstream period(group / "cpu.cfs_period_us");
  ReadCpuQuota(quota, period, limits);
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    std::ifstream file(group / name);
    if (const auto bytes = ReadLimit(file)) Tighten<uint64_t>(limits.memory_bytes, *bytes);
  }
}

const CgroupLimits& OwnCgroupLimits() {
  static const CgroupLimits limits = ReadCgroupLimits("/");
  return limits;
}

}  // namespace

CgroupLimits ReadCgroupLimits(const std::filesystem::path& root) {
  CgroupLimits limits;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // As in "3:cpu,cpuacct:/a/b", or for version 2 "0::/a/b".
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    for (const std::string& controller : controllers) {
      if (!controller.empty() && controller != "cpu" && controller != "memory") continue;
      // A container may be told its path on the host, and yet have its own group mounted as the
      // top. The folders below are then missing, which does no harm.
      std::filesystem::path group = root / "sys/fs/cgroup" / controller;
      ReadOneCgroup(group, limits);
      for (const auto& name : std::filesystem::path(fields[2]).relative_path()) {
        ReadOneCgroup(group /= name, limits);
      }
    }
  }
  return limits;
}

size_t UsableCores() {
  const cpu_set_t allowed = CoresOfProcess();
  const double cores = std::max(CPU_COUNT(&allowed), 1);
  return static_cast<size_t>(std::ceil(std::min(cores, OwnCgroupLimits().cores.value_or(cores))));
}

std::optional<uint64_t> MemoryLimit() { return OwnCgroupLimits().memory_bytes; }

size_t RaiseOpenFileLimit() {
  rlimit files{};
  CHECK(getrlimit(RLIMIT_NOFILE, &files) == 0, "every process has this limit");
  const rlimit raised{.rlim_cur = files.rlim_max, .rlim_max = files.rlim_max};
  return (setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised : files).rlim_cur;
}

}  // namespace roundel
