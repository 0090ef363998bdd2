#pragma once

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

namespace roundel {

// From now on, waking this thread does not interrupt another. With a core to spare that changes
// nothing. Without one, whoever woke it first finishes a batch, which this thread then takes whole.
// Slices of 300 µs as well would halve the p99 beside a backup, but cost up to a tenth of all work.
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

}  // namespace roundel
