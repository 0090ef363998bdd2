#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "net/address.h"
#include "net/grpc_loop.h"
#include "net/link.h"
#include "net/tls.h"

namespace grpc {
class ServerBuilder;
class ServerCompletionQueue;
}  // namespace grpc

namespace roundel::net {

struct ServerOptions {
  Address address;
  size_t loops = 1;
  // Registers the caller's asynchronous services, which must outlive Stop, and sets their limits.
  // A program that links gRPC::grpc++_reflection has reflection.
  //
  // Use no callback service, nor gRPC's default health service, which is one: its threads would
  // poll the loops' sockets and hand every event over. The server answers health checks itself.
  std::function<void(grpc::ServerBuilder&)> configure;
  // The names that grpc.health.v1.Health/Check knows, besides the empty one.
  std::vector<std::string> health_services;
  // For the port, and for the links that the loops dial.
  Tls listening;
  Tls dialling;
};

// A listening port and the loops that serve it. One thread, not a loop's, takes it through its
// life: Bind; make what lives on the loops; Start; perhaps FinishCalls; Stop; destroy what lived on
// the loops and whatever posts to them; destroy the server.
class GrpcServer {
 public:
  // Calls that arrive before Start wait for it.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Bind(const ServerOptions& options);
  // Stops.
  ~GrpcServer();

  // With the port that was picked, if 0 was asked for.
  const Address& address() const;
  // One for each loop, to be used until Stop.
  std::vector<Worker> workers();
  GrpcLoop& loop(size_t index);
  // The same loop's queue, on which to request calls.
  grpc::ServerCompletionQueue& queue(size_t index);

  void Start();
  // Refuses new calls, so that requests for them end with Done(false), and waits for those under
  // way, cancelling what is left after `grace`. The loops run on.
  void FinishCalls(Duration grace);
  // Stops the loops, cancels every call and dialled link, and discards every tag.
  void Stop();

 private:
  struct Parts;
  explicit GrpcServer(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace roundel::net
