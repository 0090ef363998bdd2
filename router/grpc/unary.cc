#include "router/grpc/unary.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "base/status.h"
#include "router/grpc/messages.h"

namespace roundel::router::rpc {
namespace {

constexpr Duration kLongestMargin = 250ms;

// It ends a little early, so that the client hears why the call failed before it gives up.
Duration TimeoutOf(const net::GrpcCall& call, Instant now) {
  if (!call.deadline()) return Duration::zero();
  const Duration left = *call.deadline() - now;
  return left <= Duration::zero() ? -1ns : left - std::min(left / 10, kLongestMargin);
}

absl::Status Admit(const Desk& desk, Duration timeout, std::string&& request,
                   google::protobuf::Message& parsed) {
  const std::string bytes = std::move(request);
  RETURN_IF_ERROR(CheckRequestSize(bytes.size()));
  RETURN_IF_ERROR(desk.Admit());
  if (timeout < Duration::zero()) {
    return absl::UnavailableError("The deadline passed before the request could run");
  }
  return Parse(bytes, parsed);
}

}  // namespace

Task<net::GrpcStatus> ServeUnary(Desk& desk, const Method& method, net::GrpcCall& call) {
  std::optional<std::string> request = co_await call.ReadRequest();
  if (!request) co_return EndingAfterRead(call);
  Desk::Ticket ticket(desk);
  ticket.Add(request->size());

  std::string response;
  {
    Exchange exchange;
    const Duration timeout = TimeoutOf(call, desk.loop().Now());
    absl::Status admitted =
        Admit(desk, timeout, *std::move(request), method.RequestIn(exchange.request()));
    const Credentials credentials = CredentialsIn(call.authorization());
    co_await desk.Answer(method, credentials, exchange, ticket, std::move(admitted), timeout);
    if (exchange.response().has_failure()) {
      co_return ToGrpcStatus(*exchange.response().mutable_failure());
    }
    response = net::Framed(method.ResponseIn(exchange.response()));
  }
  ticket.AddResponse(response.size());
  const bool heard = co_await call.Write(std::move(response));
  if (!heard) desk.NoteUnheard(method);
  co_return {};
}

}  // namespace roundel::router::rpc
