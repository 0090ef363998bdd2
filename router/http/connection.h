#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/task.h"
#include "net/http/parser.h"
#include "router/http/budget.h"
#include "router/http/dispatcher.h"
#include "router/http/head_writer.h"
#include "router/http/reception.h"
#include "router/http/recorder.h"
#include "router/http/socket.h"

namespace roundel::router::http {

// What the connections of one loop share.
struct Desk {
  Duration idle_timeout;
  Budget& buffered_bytes;
  Reception reception;
  Dispatcher dispatcher;
  Recorder recorder;
  HeadWriter head_writer;
};

// One client's conversation: requests are read and answered strictly in turn, so a client that
// does not read its answers is not read either.
class Connection {
 public:
  Connection(std::unique_ptr<Socket> socket, Desk& desk);

  // Ends when the connection has.
  Task<> Run();
  // Closes the connection if the client has taken too long.
  void Expire(Instant now);
  // Closes it now if it is idle, and otherwise after the answer to the request that has begun.
  void Drain();

 private:
  enum class Arrival { kWhole, kRefused, kNever };

  Task<Arrival> ReadRequest(Exchange& exchange);
  std::optional<json::Response> Refusal();
  bool AwaitsContinue();
  void Record(const Exchange& exchange);
  Task<bool> Answer(Exchange& exchange, bool is_last);
  Task<> Linger();
  bool Hold(size_t body_bytes);
  void Allow(Duration patience);

  std::unique_ptr<Socket> socket_;
  Desk& desk_;
  net::http::Parser parser_;
  Budget::Share buffered_;
  std::string head_;
  Instant deadline_ = Instant::max();
  bool idle_ = false;
  bool draining_ = false;
};

}  // namespace roundel::router::http
