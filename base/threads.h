#pragma once

#include <sched.h>

namespace roundel {

// From now on, waking this thread does not interrupt another. With a core to spare that changes
// nothing. Without one, whoever woke it first finishes a batch, which this thread then takes whole.
inline void WakeWithoutPreempting() {
  const sched_param none{};
  sched_setscheduler(0, SCHED_BATCH, &none);
}

}  // namespace roundel
