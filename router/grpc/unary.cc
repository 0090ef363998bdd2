#include "router/grpc/unary.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "router/grpc/messages.h"
#include "router/grpc/peek.h"

namespace roundel::router::rpc {
namespace {

constexpr Duration kLongestMargin = 250ms;

// It ends a little early, so that the client hears why the call failed before it gives up.
Duration TimeoutOf(const net::GrpcCall& call, Instant now) {
  if (!call.deadline()) return Duration::zero();
  const Duration left = *call.deadline() - now;
  return left <= Duration::zero() ? -1ns : left - std::min(left / 10, kLongestMargin);
}

}  // namespace

Task<net::GrpcStatus> ServeUnary(Handler& handler, const Method& method, net::GrpcCall& call) {
  // First, so that nothing from a client without a key is waited for or inflated.
  const Credentials credentials = CredentialsIn(call.authorization());
  const Duration timeout = TimeoutOf(call, handler.loop().Now());
  absl::StatusOr<Caller> caller = co_await handler.Identify(
      call, credentials, timeout == Duration::zero() ? kDefaultTimeout : timeout);
  std::optional<std::string> bytes = "";
  if (caller.ok()) bytes = co_await call.ReadRequest();
  if (!bytes) co_return EndingAfterRead(call);

  const Received request{.method = method,
                         .bytes = *bytes,
                         .message = *bytes,
                         .table = PeekTable(method, *bytes),
                         .timeout = TimeoutOf(call, handler.loop().Now())};
  Backlog backlog;
  co_return co_await handler.Answer(call, request, std::move(caller), backlog);
}

}  // namespace roundel::router::rpc
