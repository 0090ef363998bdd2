#pragma once

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

namespace roundel {

// From now on, waking this thread does not interrupt another. With a core to spare that changes
// nothing. Without one, whoever woke it first finishes a batch, which this thread then takes whole.
// Interrupting, with slices of 300 µs, takes a third off the p99 beside a backup. But it costs a
// busy server a tenth of its work, and adds up to a third to the p99 of puts on a light one.
inline void WakeWithoutPreempting() {
  const sched_param none{};
  sched_setscheduler(0, SCHED_BATCH, &none);
}

// From now on, when cores are short, this thread gets less of them than the others: a third at a
// `niceness` of 5, and a tenth at 10.
inline void GiveWay(int niceness) {
  // On Linux, process 0 is the calling thread alone.
  setpriority(PRIO_PROCESS, 0, std::min(getpriority(PRIO_PROCESS, getpid()) + niceness, 19));
}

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
