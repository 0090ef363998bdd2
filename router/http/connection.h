#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/budget.h"
#include "base/task.h"
#include "net/http/parser.h"
#include "router/http/dispatcher.h"
#include "router/http/head_writer.h"
#include "router/http/recorder.h"
#include "router/http/routes.h"
#include "router/http/socket.h"

namespace roundel::router::http {

// What the connections of one loop share.
struct ConnectionContext {
  Duration idle_timeout;
  Budget& buffered_bytes;
  // The part of that for connections that have yet to prove a key.
  Budget& anonymous_bytes;
  Routes routes;
  Dispatcher dispatcher;
  Recorder recorder;
  HeadWriter head_writer;
};

// One client's conversation: requests are read and answered strictly in turn, so a client that
// does not read its answers is not read either.
class Connection {
 public:
  Connection(std::unique_ptr<Socket> socket, ConnectionContext& context);

  // Ends when the connection has.
  Task<> Run();
  // Closes the connection if the client has taken too long.
  void Expire(Instant now);
  // Closes it now if it is idle, and otherwise after the answer to the request that has begun.
  void Drain();
  // Closes it if keys are needed and it has proven none, and says whether it did.
  bool EvictIfAnonymous();

 private:
  enum class Arrival { kWhole, kRefused, kNever };

  bool is_anonymous() const { return !peer_.proven_key && context_.dispatcher.needs_keys(); }
  Task<Arrival> ReadRequest(Exchange& exchange);
  std::optional<dynamodb::Response> Refusal();
  bool AwaitsContinue();
  void Record(const Exchange& exchange);
  Task<bool> Answer(Exchange& exchange, bool is_last);
  Task<> Linger();
  bool Hold(size_t body_bytes);
  void Allow(Duration patience);

  std::unique_ptr<Socket> socket_;
  ConnectionContext& context_;
  net::http::Parser parser_;
  Peer peer_;
  Budget::Share buffered_;
  std::string head_;
  Instant deadline_ = Instant::max();
  bool idle_ = false;
  bool draining_ = false;
  bool evicted_ = false;
};

}  // namespace roundel::router::http
