#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <memory>

#include "base/time.h"
#include "net/address.h"
#include "net/grpc_server.h"

namespace prometheus {
class Registry;
}  // namespace prometheus

namespace roundel::router {

class Router;

// Serves the API of proto/roundel/v1, with reflection and health checks, on a server of its own,
// whose loops other doors may share. One thread, not a loop's, takes it through its life:
//
//   Bind; make a Router on each of server().workers(), and Serve with it; server().Start();
//   Drain; Stop; destroy the Routers and whatever else lived on the loops; destroy the door.
class GrpcDoor {
 public:
  // `tls` is for clients, and `cluster` for the links to the nodes.
  static absl::StatusOr<std::unique_ptr<GrpcDoor>> Bind(const net::Address& address, size_t loops,
                                                        const net::Tls& tls,
                                                        const net::Tls& cluster);
  // Stops.
  ~GrpcDoor();

  net::GrpcServer& server();

  // Gives the calls that arrive on one loop to that loop's Router, which must outlive Stop.
  void Serve(size_t loop, Router& router, prometheus::Registry& registry);

  // Refuses new requests, and waits until those under way are answered or `grace` has passed. The
  // loops run on.
  void Drain(Duration grace);
  // Stops the server and its loops, and abandons what is still under way.
  void Stop();

 private:
  struct Parts;
  explicit GrpcDoor(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace roundel::router
