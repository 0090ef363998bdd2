#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/task.h"
#include "net/grpc/call.h"
#include "router/grpc/methods.h"
#include "router/metrics.h"
#include "router/scheduler.h"

namespace roundel::router::rpc {

// A request that has been read, from a unary call or from a Pipeline stream.
struct Received {
  const Method& method;
  std::string_view bytes;
  // On a stream, where `bytes` is the whole PipelineRequest.
  std::optional<uint64_t> tag;
  // The method's own message, if it stands in `bytes` in one piece.
  std::string_view message;
  std::string_view table;
  // Zero is the default. Less means that the deadline has passed.
  Duration timeout{};
  // How much of that it has spent unread in its stream.
  Duration waited{};
};

// What the requests of one call hold. A stream is not read while that is too much.
struct Backlog {
  // Of requests and unwritten responses. One that runs counts with the room for its response.
  size_t bytes = 0;
  // Requests without a timeout that wait for their turn.
  size_t waiting = 0;
  // Is called when one of those has stopped waiting.
  std::function<void()> on_turn;
};

// Admits, runs, answers and counts the requests of one loop, however they arrived.
class Handler {
 public:
  Handler(Scheduler& scheduler, prometheus::Registry& registry);

  // Reads, runs and answers a unary call. A stream uses the next two for each of its requests.
  Task<net::GrpcStatus> ServeUnary(const Method& method, net::GrpcCall& call);
  // Who has made the call. If that is known, the call is marked as authenticated, and if its key is
  // refused, that is logged.
  Task<absl::StatusOr<Caller>> Identify(net::GrpcCall& call, const Operation& operation,
                                        const Credentials& credentials, Duration patience);
  Trace TraceOf(const net::GrpcCall& call, const Operation& operation) {
    return {.door = "grpc", .origin = call.origin(), .operation = operation, .began = loop().Now()};
  }
  // Writes the response to the call, and on a stream a failure too. Any other failure it yields.
  Task<net::GrpcStatus> Answer(net::GrpcCall& call, Received request, absl::StatusOr<Caller> caller,
                               Backlog& backlog);

  // Admits nothing from now on.
  void Close() { closed_ = true; }
  bool closed() const { return closed_; }

  void Spawn(Task<> task) { tasks_->Spawn(std::move(task)); }
  // Destroys the unfinished tasks, once the loop has stopped and while their calls still exist.
  void AbandonTasks() { tasks_.reset(); }
  Loop& loop() { return scheduler_.router().loop(); }
  Keyring& keyring() { return scheduler_.router().keyring(); }
  RequestLog& log() { return scheduler_.router().log(); }

 private:
  Scheduler& scheduler_;
  std::vector<OperationMetrics> metrics_;  // By Method::index.
  bool closed_ = false;
  std::optional<TaskScope> tasks_{std::in_place};
};

}  // namespace roundel::router::rpc
