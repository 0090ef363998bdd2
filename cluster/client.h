#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/task.h"
#include "cluster/catalog.h"
#include "net/link.h"
#include "roundel/wire/request.pb.h"

namespace roundel::cluster {

// A write takes effect once if its retries come within this time.
inline constexpr Duration kRetryWindow = 2min;
// The longest that a call goes on, whatever its deadline. Well inside the retry window.
inline constexpr Duration kLongestCall = 30s;

// Talks to a cluster: keeps a copy of the catalog, finds leaders, and retries. It belongs to one
// loop, and lives until that loop stops.
//
// A call yields a reply whose outcome is final (REQUEST_ID_REUSED or before), or else:
//   Unavailable        no leader was reached by the deadline, and nothing was changed;
//   ResourceExhausted  the cluster is overloaded, and nothing was changed;
//   DeadlineExceeded   the write may or may not take effect.
class Client {
 public:
  struct Options {
    std::vector<std::string> seeds;
    // Where to start from, in place of asking the seeds.
    CatalogPtr catalog;
    // Hears of each newer catalog.
    std::function<void(const CatalogPtr&)> on_catalog;
    // Knows nodes' addresses better than the catalog does, or gives null.
    std::function<const std::string*(NodeId)> locate;
  };

  // Starts to watch the catalog once the loop runs.
  Client(net::Worker worker, Options options);
  ~Client();

  // The newest catalog heard of, or null before the first.
  const CatalogPtr& catalog() const;
  // The same, but it waits for the first.
  Task<absl::StatusOr<CatalogPtr>> KnownCatalog(Instant deadline);
  // A catalog with every change that was acknowledged before the call.
  Task<absl::StatusOr<CatalogPtr>> ConfirmedCatalog(Instant deadline);

  // Sends a Write, Get or ReadRange to the partition that holds `token`.
  Task<absl::StatusOr<wire::Reply>> Call(Token token, wire::Request request, Instant deadline);
  // Sends a request to the catalog's leader.
  Task<absl::StatusOr<wire::Reply>> CallCatalog(wire::Request request, Instant deadline);
  // Makes one attempt, on one node. It fails with Unavailable if there is no answer.
  Task<absl::StatusOr<wire::Reply>> CallNode(std::string address, wire::Request request,
                                             Instant deadline);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace roundel::cluster
