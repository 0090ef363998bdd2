#include "base/threads.h"

#include <gtest/gtest.h>

#include <thread>

namespace roundel {
namespace {

SchedulingAttributes OwnScheduling() {
  SchedulingAttributes attributes;
  EXPECT_EQ(syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0), 0);
  return attributes;
}

TEST(GiveWay, LowersOnlyItsOwnThreadAndOnlyOnce) {
  const SchedulingAttributes usual = OwnScheduling();
  if (usual.policy == SCHED_IDLE) GTEST_SKIP() << "this process is idle, and stays so";
  std::jthread([&] {
    GiveWay(5);
    GiveWay(5);
    const SchedulingAttributes lowered = OwnScheduling();
    EXPECT_EQ(lowered.niceness, std::min(usual.niceness + 5, 19));
    EXPECT_EQ(lowered.policy, SCHED_BATCH);
    // A kernel that does not heed slices reports none.
    EXPECT_EQ(lowered.slice_nanos, usual.slice_nanos == 0 ? 0 : 100'000);
  }).join();
  EXPECT_EQ(OwnScheduling().niceness, usual.niceness);
}

TEST(WakeWithoutPreempting, KeepsAPolicyThatTheUserChose) {
  std::jthread([] {
    const sched_param none{};
    ASSERT_EQ(sched_setscheduler(0, SCHED_IDLE, &none), 0);
    WakeWithoutPreempting();
    EXPECT_EQ(OwnScheduling().policy, SCHED_IDLE);
  }).join();
}

TEST(UseAllCores, FreesAThreadThatABoundOneBegan) {
  const auto own_cores = [] {
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    return CPU_COUNT(&cores);
  };
  const int all = own_cores();
  std::jthread([&] {
    UseOnlyCore(sched_getcpu());
    std::jthread([&] {
      EXPECT_EQ(own_cores(), 1);
      UseAllCores();
      EXPECT_EQ(own_cores(), all);
    }).join();
  }).join();
}

}  // namespace
}  // namespace roundel
