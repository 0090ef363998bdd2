#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include "base/budget.h"
#include "net/socket_loop.h"
#include "router/http/options.h"

namespace prometheus {
class Registry;
}  // namespace prometheus

namespace roundel::router {
class Scheduler;
}  // namespace roundel::router

namespace roundel::router::http {

// The front door that speaks DynamoDB's JSON protocol over HTTP/1.1; docs/http.md has its rules.
// Each Scheduler's loop serves a share of the connections.
//
// One thread, not a loop's, takes it through its life: Bind; Serve with each Scheduler; Start;
// perhaps Drain; stop the Schedulers' loops; destroy the server; destroy the Schedulers and their
// loops.
class Server {
 public:
  // Clients that connect before Start wait for it. What it buffers counts against `bodies` too.
  static absl::StatusOr<std::unique_ptr<Server>> Bind(const Options& options, Budget& bodies,
                                                      prometheus::Registry& registry);
  ~Server();

  // With the port that was picked, if 0 was asked for.
  const net::Address& address() const;

  void Serve(Scheduler& scheduler, net::SocketLoop& its_loop);
  void Start();
  // Stops listening, closes the idle connections, and waits up to `grace` for the requests that
  // have begun to be answered.
  void Drain(Duration grace);

 private:
  class Porter;
  explicit Server(std::unique_ptr<Porter> porter);

  std::unique_ptr<Porter> porter_;
};

}  // namespace roundel::router::http
