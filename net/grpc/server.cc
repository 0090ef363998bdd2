#include "net/grpc/server.h"

#include <utility>

#include "base/log.h"
#include "net/grpc/connection.h"

namespace roundel::net {
namespace {

constexpr size_t kBytesPerRead = 128 << 10;
constexpr Duration kBreachLogInterval = 10s;

}  // namespace

GrpcServer::GrpcServer(SocketLoop& loop, TlsContext tls, Budget& memory, Budget& anonymous_memory,
                       Handler handler)
    : loop_(loop),
      tls_(std::move(tls)),
      handler_(std::move(handler)),
      usage_{memory, anonymous_memory},
      read_buffer_(kBytesPerRead) {}

void GrpcServer::Adopt(Descriptor accepted) {
  if (connections_.size() >= kMaxConnections) {
    if (anonymous_.empty()) return;
    anonymous_.begin()->second->shared_from_this()->Dismiss();
  }
  const auto connection = std::make_shared<GrpcConnection>(*this, ++adopted_, std::move(accepted));
  connections_.emplace(connection.get(), connection);
  anonymous_.emplace(adopted_, connection.get());
}

void GrpcServer::Sweep() {
  const Instant now = loop_.Now();
  for (const auto& connection : Connections()) connection->Sweep(now, kSweepInterval);
}

void GrpcServer::Drain(absl::AnyInvocable<void()> done) {
  on_drained_ = std::move(done);
  for (const auto& connection : Connections()) connection->Drain();
  ReportIfDrained();
}

void GrpcServer::Serve(std::shared_ptr<GrpcCall> call) { tasks_.Spawn(Run(std::move(call))); }

void GrpcServer::Forget(const GrpcConnection& connection) {
  connections_.erase(&connection);
  ReportIfDrained();
}

void GrpcServer::LogBreach(std::string_view error, std::string_view detail) {
  if (loop_.Now() < quiet_until_) return;
  quiet_until_ = loop_.Now() + kBreachLogInterval;
  LogWarning("closing a gRPC connection whose client broke HTTP/2: {} {}", error, detail);
}

Task<> GrpcServer::Run(std::shared_ptr<GrpcCall> call) {
  const GrpcStatus ending = co_await handler_(*call);
  call->Finish(ending);
}

// A copy, for visits that may end some of them.
std::vector<std::shared_ptr<GrpcConnection>> GrpcServer::Connections() const {
  std::vector<std::shared_ptr<GrpcConnection>> all;
  all.reserve(connections_.size());
  for (const auto& [key, connection] : connections_) all.push_back(connection);
  return all;
}

void GrpcServer::ReportIfDrained() {
  if (connections_.empty() && on_drained_) std::exchange(on_drained_, nullptr)();
}

}  // namespace roundel::net
