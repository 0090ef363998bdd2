#pragma once

#include <absl/status/statusor.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/task.h"
#include "cluster/client.h"
#include "net/link.h"
#include "router/ops/operations.h"

namespace roundel::router {

inline constexpr Duration kDefaultTimeout = 10s;

struct RouterOptions {
  // Answer a write only once its global index entries can be read.
  bool wait_for_indexes = false;
};

// Carries out requests against a cluster, whichever front door they came through. It holds no state
// that matters. It belongs to one loop, and lives until that loop stops.
class Router {
 public:
  Router(net::Worker worker, std::vector<std::string> seeds, RouterOptions options = {})
      : loop_(worker.loop), options_(options), client_(worker, {.seeds = std::move(seeds)}) {}

  // Takes any request of router/ops/requests.h and answers within `timeout`, or within
  // cluster::kLongestCall if that is less. DescribeError, in router/errors.h, explains a failure.
  template <typename Request>
  Task<absl::StatusOr<typename Request::Response>> Execute(Request request,
                                                           Duration timeout = kDefaultTimeout) {
    const Instant deadline = loop_.Now() + std::min(timeout, cluster::kLongestCall);
    return Run(Context{loop_, client_, deadline, options_.wait_for_indexes}, std::move(request));
  }

  // Whether it has heard from the cluster.
  bool ready() const { return client_.catalog() != nullptr; }
  Loop& loop() { return loop_; }
  cluster::Client& client() { return client_; }

 private:
  Loop& loop_;
  RouterOptions options_;
  cluster::Client client_;
};

}  // namespace roundel::router
