#pragma once

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace roundel {

// What sched_setattr(2) takes. glibc declares neither before 2.41.
struct SchedulingAttributes {
  uint32_t size = sizeof(SchedulingAttributes);
  uint32_t policy = SCHED_OTHER;
  uint64_t flags = 0;
  int32_t niceness = 0;
  uint32_t priority = 0;
  uint64_t slice_nanos = 0;  // Linux heeds it from 6.12 on.
  uint64_t deadline_nanos = 0;
  uint64_t period_nanos = 0;
};

// Waking a batch thread interrupts no other. So it waits for the end of that one's time slice,
// which by default is milliseconds long. A policy that the user has chosen, as with chrt, stays.
inline void ScheduleAsBatch(int added_niceness, std::chrono::nanoseconds slice) {
  // Process 0 is the calling thread alone.
  const int policy = sched_getscheduler(0);
  if (policy != SCHED_OTHER && policy != SCHED_BATCH) return;
  SchedulingAttributes attributes{
      .policy = SCHED_BATCH,
      .niceness = std::min(getpriority(PRIO_PROCESS, getpid()) + added_niceness, 19),
      .slice_nanos = static_cast<uint64_t>(slice.count())};
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

// From now on, waking this thread does not interrupt another. With a core to spare that changes
// nothing. Without one, whoever woke it first finishes a batch, which this thread then takes whole.
// Interrupting costs a busy server a tenth of its work, and adds up to a third to the p99 of puts
// on a light one.
inline void WakeWithoutPreempting() { ScheduleAsBatch(0, std::chrono::microseconds(500)); }

// From now on, when cores are short, this thread gets less of them than the others: a third at a
// `niceness` of 5, and a tenth at 10. Its slices are the shortest that Linux allows.
inline void GiveWay(int niceness) { ScheduleAsBatch(niceness, std::chrono::microseconds(100)); }

// Those of its first thread, which is never bound to one.
inline cpu_set_t CoresOfProcess() {
  cpu_set_t cores{};
  sched_getaffinity(getpid(), sizeof cores, &cores);
  return cores;
}

inline void UseOnlyCore(int core) {
  cpu_set_t cores{};
  CPU_SET(core, &cores);
  sched_setaffinity(0, sizeof cores, &cores);
}

// A thread begins with the cores of the one that made it, and a busy loop may be bound to one.
inline void UseAllCores() {
  const cpu_set_t cores = CoresOfProcess();
  sched_setaffinity(0, sizeof cores, &cores);
}

}  // namespace roundel
