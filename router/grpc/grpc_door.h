#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "base/budget.h"
#include "base/time.h"
#include "net/address.h"
#include "net/loop_server.h"
#include "net/tls_context.h"

namespace prometheus {
class Registry;
}  // namespace prometheus

namespace roundel::router {

class Scheduler;

// Serves the API of proto/roundel/v1, with reflection and health checks, on a server of its own,
// whose loops other doors may share. One thread, not a loop's, takes it through its life:
//
//   Bind; make a Scheduler on each of server().workers(), and Serve with it; Start;
//   Drain; Stop; destroy whatever lived on the loops; destroy the door.
class GrpcDoor {
 public:
  // `tls` is for clients, and `cluster` for the links to the nodes.
  static absl::StatusOr<std::unique_ptr<GrpcDoor>> Bind(const net::Address& address, size_t loops,
                                                        const net::Tls& tls,
                                                        const net::Tls& cluster);
  // Stops.
  ~GrpcDoor();

  net::LoopServer& server() { return *server_; }

  // Gives the next loop's connections to that loop's Scheduler, which must outlive Stop.
  void Serve(Scheduler& scheduler, prometheus::Registry& registry);
  // Starts the loops.
  void Start();

  // Refuses new requests, and waits until those under way are answered or `grace` has passed. The
  // loops run on.
  void Drain(Duration grace);
  // Stops the server and its loops, and abandons what is still under way.
  void Stop();

 private:
  struct PerLoop;
  GrpcDoor(std::unique_ptr<net::LoopServer> server, net::TlsContext tls);

  std::unique_ptr<net::LoopServer> server_;
  net::TlsContext tls_;
  std::optional<Budget> anonymous_memory_;
  std::vector<std::unique_ptr<PerLoop>> loops_;
};

}  // namespace roundel::router
