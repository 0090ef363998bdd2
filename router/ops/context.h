#pragma once

#include <absl/status/statusor.h>

#include "base/admission.h"
#include "base/task.h"
#include "cluster/proxy.h"
#include "router/access/caller.h"
#include "router/ops/transactions/transaction_queue.h"

namespace roundel::router {

class Faults;

// What one request runs with.
struct Context {
  Loop& loop;
  cluster::Proxy& proxy;
  Instant deadline;
  bool wait_for_indexes = false;
  Caller caller;
  // As in wire::Request.
  uint64_t first_attempt = 0;
  // Null unless the request has come through a door.
  Admission::Ticket* ticket = nullptr;
  TransactionQueue* transactions = nullptr;
  // Null except in `roundel dev`.
  Faults* faults = nullptr;
  // Whether those have chosen that its partitions should seem to have no capacity.
  bool throttled = false;
};

template <typename T>
using Answer = Task<absl::StatusOr<T>>;

}  // namespace roundel::router
