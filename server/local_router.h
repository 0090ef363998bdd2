#pragma once

#include <prometheus/registry.h>

#include <future>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "net/tcp_link.h"
#include "router/grpc/local_door.h"
#include "router/scheduler.h"
#include "server/session.h"

namespace roundel::server {

// A router without ports on a loop of its own, for work that must be done before any client is
// served. Any other thread may use it, and may do anything.
class LocalRouter {
 public:
  // `name` is how `roundel status` lists it. `cluster` is as ReadTls checked it.
  LocalRouter(std::vector<std::string> seeds, std::string name, const net::Tls& cluster)
      : network_(std::in_place, loop_, net::TlsContext::Load(cluster).value()),
        router_({loop_, *network_}, std::move(seeds), {.address = std::move(name)}) {
    loop_.Start();
  }
  ~LocalRouter() {
    network_.reset();
    loop_.DropWork();
  }

  router::LocalDoor& door() { return door_; }

  // For a request that the gRPC API has no message for.
  template <typename Request>
  absl::StatusOr<router::ResponseTo<Request>> Execute(Request request) {
    std::promise<absl::StatusOr<router::ResponseTo<Request>>> promise;
    auto result = promise.get_future();
    loop_.Post([this, &request, &promise] {
      tasks_.Spawn(Fulfil(router_.Execute(router::Caller::Internal(), std::move(request)),
                          std::move(promise)));
    });
    return result.get();
  }

 private:
  static constexpr size_t kMemoryBytes = 256 << 20;

  net::SocketLoop loop_;
  std::optional<net::TcpNetwork> network_;
  router::Router router_;
  router::Memory memory_{kMemoryBytes};
  prometheus::Registry unseen_metrics_;
  router::Scheduler scheduler_{router_, router_, memory_, unseen_metrics_};
  router::LocalDoor door_{scheduler_};
  TaskScope tasks_;
};

}  // namespace roundel::server
