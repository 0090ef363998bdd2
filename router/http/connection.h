#pragma once

#include <absl/container/flat_hash_map.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/budget.h"
#include "base/task.h"
#include "base/time.h"
#include "net/http/parser.h"
#include "router/dynamodb/protocol.h"
#include "router/http/dispatcher.h"
#include "router/http/routes.h"
#include "router/http/socket.h"
#include "router/metrics.h"

namespace roundel::router::http {

// Writes the status lines and headers of responses. For one thread.
class HeadWriter {
 public:
  HeadWriter();

  // Replaces `head`. The `extra_headers` are whole lines.
  void Write(const dynamodb::Response& response, std::string_view content_type,
             std::string_view extra_headers, WallTime now, std::string& head);

 private:
  // The lines that change only with the second, up to where the request id's count goes.
  std::string common_;
  std::chrono::sys_seconds common_time_;
  std::string id_prefix_;
  uint64_t ids_made_ = 0;
};

// The metrics of every operation that one thread has answered.
class Recorder {
 public:
  explicit Recorder(prometheus::Registry& registry) : registry_(registry) {}

  void Record(const dynamodb::Response& response, Duration latency) {
    OperationMetrics& metrics =
        operations_.try_emplace(response.operation, registry_, response.operation).first->second;
    metrics.CountRequest(latency);
    if (!response.error.empty()) metrics.CountError(response.error);
  }

 private:
  prometheus::Registry& registry_;
  absl::flat_hash_map<std::string_view, OperationMetrics> operations_;
};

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
  // Makes this the connection's share of the budget, so zero releases it. False if there is no
  // room.
  bool Hold(size_t body_bytes);
  void SetTimeout(Duration patience);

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
