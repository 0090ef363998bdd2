#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/any_invocable.h>

#include <cstddef>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "base/task.h"
#include "net/grpc/call.h"
#include "net/socket_loop.h"
#include "net/tls_context.h"

namespace roundel::net {

// Speaks gRPC on the connections of one loop. It belongs to that loop; destroy it after the loop
// has stopped, which cuts the connections and abandons the calls.
class GrpcServer {
 public:
  // Serves a call, which lasts at least as long as the task. It must await its writes.
  using Handler = absl::AnyInvocable<Task<GrpcStatus>(GrpcCall&)>;

  static constexpr Duration kSweepInterval = 1s;
  // A further connection takes the place of the oldest anonymous one, or else is closed at once.
  static constexpr size_t kMaxConnections = 16'384;

  // `tls` must offer HTTP/2, unless it is plain.
  GrpcServer(SocketLoop& loop, TlsContext tls, Budget& memory, Budget& anonymous_memory,
             Handler handler);

  void Adopt(Descriptor accepted);
  // Ends the calls and connections that have waited too long. Call it every kSweepInterval: time is
  // counted in sweeps, so that a process that was itself paused blames no client.
  void Sweep();
  // Asks the clients to leave, and stops the reading of streams. Calls `done` once the last client
  // has left, which it does when its calls have ended. Call it once, after the last Adopt.
  void Drain(absl::AnyInvocable<void()> done);

  const GrpcUsage& usage() const { return usage_; }

 private:
  friend class GrpcConnection;

  void Serve(std::shared_ptr<GrpcCall> call);
  void Forget(const GrpcConnection& connection);
  void LogBreach(std::string_view error, std::string_view detail);

  Task<> Run(std::shared_ptr<GrpcCall> call);
  std::vector<std::shared_ptr<GrpcConnection>> Connections() const;
  void ReportIfDrained();

  SocketLoop& loop_;
  TlsContext tls_;
  Handler handler_;
  GrpcUsage usage_;
  std::vector<char> read_buffer_;  // The connections take turns with it.
  absl::flat_hash_map<const GrpcConnection*, std::shared_ptr<GrpcConnection>> connections_;
  uint64_t adopted_ = 0;
  std::map<uint64_t, GrpcConnection*> anonymous_;  // By number.
  absl::AnyInvocable<void()> on_drained_;
  Instant quiet_until_ = Instant::min();  // For LogBreach.
  TaskScope tasks_;
};

}  // namespace roundel::net
