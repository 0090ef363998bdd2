#pragma once

#include <absl/status/statusor.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/task.h"
#include "cluster/proxy.h"
#include "net/link.h"
#include "router/access/keyring.h"
#include "router/ops/operations.h"
#include "router/request_log.h"
#include "router/sandboxes.h"

namespace roundel::router {

inline constexpr Duration kDefaultTimeout = 10s;

struct RouterOptions {
  // Answer a write only once its global index entries can be read.
  bool wait_for_indexes = false;
  KeyringOptions keys;
  RequestLogOptions log;
  // How `roundel status` lists it.
  std::string address;
  // Whether its process takes jobs, which the nodes tell other routers.
  bool runs_jobs = false;
  // Null except in `roundel dev`.
  Sandboxes* sandboxes = nullptr;
  // See cluster::Proxy. The routers of one process are made with copies of one RouterOptions.
  std::shared_ptr<std::atomic<uint64_t>> cluster_id = std::make_shared<std::atomic<uint64_t>>();
};

// Carries out requests against a cluster, whichever front door they came through. It holds no state
// that matters. It belongs to one loop, and lives until that loop stops.
class Router {
 public:
  Router(net::Worker worker, std::vector<std::string> seeds, RouterOptions options = {})
      : loop_(worker.loop),
        network_(worker.network),
        options_(std::move(options)),
        proxy_(worker, ProxyOptions(std::move(seeds), nullptr)),
        keyring_(loop_, proxy_, options_.keys),
        log_(loop_, options_.log),
        transactions_(loop_) {}

  // Takes any request of router/ops/operations.h and answers within `timeout`, or within
  // cluster::kLongestCall if that is less. DescribeError, in router/errors.h, explains a failure.
  // Every door comes through here, so this is where a caller is held to the policies.
  // A `first_attempt` is one that its client says is no retry, whatever its request id. A request
  // with a ticket has that ticket's deadline.
  template <typename Request>
  Answer<ResponseTo<Request>> Execute(Caller caller, Request request,
                                      Duration timeout = kDefaultTimeout,
                                      bool first_attempt = false,
                                      Admission::Ticket* ticket = nullptr) {
    Sandbox* sandbox = nullptr;
    if (sandboxes() != nullptr) {
      const auto found = sandboxes()->For(caller.claim(), Row<Request>::kOperation.name);
      if (!found.ok()) return Finished<absl::StatusOr<ResponseTo<Request>>>(found.status());
      sandbox = *found;
    }
    const Instant deadline = ticket != nullptr
                                 ? ticket->deadline()
                                 : loop_.Now() + std::min(timeout, cluster::kLongestCall);
    // The number tells this first attempt from another under the same id. Zero would say "no first
    // attempt".
    Context context{loop_,
                    ProxyOf(sandbox),
                    deadline,
                    options_.wait_for_indexes,
                    std::move(caller),
                    first_attempt ? loop_.Random() | 1 : 0,
                    ticket,
                    &transactions_};
    if (sandbox != nullptr) {
      context.faults = &sandbox->faults;
      context.throttled = sandbox->faults.Throttles(Row<Request>::kOperation.name);
    }
    Permission permission = PermissionFor<Request>(context);
    absl::Status allowed = Row<Request>::Authorize(permission, request);
    if constexpr (Row<Request>::kOperation.data) {
      if (permission.met_unknown() && !context.caller.key_id().empty()) {
        return ExecuteConfirmed(std::move(context), std::move(request));
      }
    }
    if (!allowed.ok()) return Finished<absl::StatusOr<ResponseTo<Request>>>(std::move(allowed));
    return Run(std::move(context), std::move(request));
  }

  // What the doors tell health checks: it has a cluster behind it, and keys that it can trust.
  bool healthy() const { return proxy_.in_touch() && keyring_.current(); }
  Loop& loop() { return loop_; }
  cluster::Proxy& proxy() { return proxy_; }
  Keyring& keyring() { return keyring_; }
  RequestLog& log() { return log_; }
  Sandboxes* sandboxes() const { return options_.sandboxes; }
  // Without a sandbox, the same as proxy().
  cluster::Proxy& ProxyOf(const Sandbox* sandbox) {
    if (sandbox == nullptr || sandbox->catalog == nullptr) return proxy_;
    return sandbox_proxies_
        .try_emplace(sandbox, net::Worker{loop_, network_}, ProxyOptions({}, sandbox->catalog))
        .first->second;
  }

 private:
  // A table that is new to this router may have a policy, and has a key that policies test.
  template <typename Request>
  static Answer<ResponseTo<Request>> ExecuteConfirmed(Context context, Request request) {
    const absl::StatusOr<cluster::CatalogPtr> confirmed =
        co_await context.proxy.ConfirmedCatalog(context.deadline);
    CO_RETURN_IF_ERROR(confirmed.status());
    Permission permission = PermissionFor<Request>(context);
    CO_RETURN_IF_ERROR(Row<Request>::Authorize(permission, request));
    co_return co_await Run(context, std::move(request));
  }

  cluster::Proxy::Options ProxyOptions(std::vector<std::string> seeds,
                                       cluster::CatalogPtr catalog) {
    return {.seeds = std::move(seeds),
            .catalog = std::move(catalog),
            .fill_sender = [this](wire::Sender& sender) { FillSender(sender); },
            .cluster_id = options_.cluster_id};
  }

  void FillSender(wire::Sender& sender) const {
    if (sender.has_router()) return;
    sender.mutable_router()->set_address(options_.address);
    sender.mutable_router()->set_release(cluster::ThisRelease());
    sender.mutable_router()->set_level(cluster::kHighestLevel);
    sender.mutable_router()->set_runs_jobs(options_.runs_jobs);
  }

  Loop& loop_;
  net::Network& network_;
  RouterOptions options_;
  cluster::Proxy proxy_;
  std::map<const Sandbox*, cluster::Proxy> sandbox_proxies_;
  Keyring keyring_;
  RequestLog log_;
  TransactionQueue transactions_;
};

}  // namespace roundel::router
