#include "router/http/dispatcher.h"

#include <utility>

#include "base/status.h"
#include "router/http/invocation.h"

namespace roundel::router::http {
namespace {

constexpr size_t kRequestIdDigits = 32;
// Whoever knows a key's id can claim it, so a claim earns that key's turn only once it has been
// proven.
constexpr std::string_view kUnprovenKey = "?";

dynamodb::Response AuthenticationError(const absl::Status& why) {
  if (absl::IsUnavailable(why)) return dynamodb::ErrorResponse(why);
  return dynamodb::ErrorResponse(400, SignatureErrorName(why), MessageOf(why));
}

std::string_view ClaimedKey(const Exchange& exchange) {
  return exchange.authorization.ok() ? exchange.authorization->access_key : "";
}

// A client that reuses an invocation's id, or guesses another client's, gets a different request id
// unless the request is the same too. No header can hold the separator.
std::string RequestIdOf(std::string_view invocation, const Exchange& exchange) {
  const net::http::Digest digest =
      net::http::Sha256(fmt::format("{}\n{}\n{}\n{}", invocation, ClaimedKey(exchange),
                                    exchange.request.target, exchange.body_digest.view()));
  return std::string(digest.hex().view().substr(0, kRequestIdDigits));
}

}  // namespace

Task<> Dispatcher::Answer(Exchange& exchange) {
  if (exchange.step == Exchange::Step::kServe) return ServeOperation(exchange);
  return exchange.step == Exchange::Step::kServeSite ? ServeSite(exchange) : CheckHealth(exchange);
}

Task<std::optional<dynamodb::Response>> Dispatcher::Screen(const net::http::Headers& headers) {
  if (site_) co_return std::nullopt;
  const absl::Status known = co_await authenticator_.Recognise(ParseAuthorization(headers));
  if (known.ok()) co_return std::nullopt;
  co_return AuthenticationError(known);
}

Task<> Dispatcher::ServeOperation(Exchange& exchange) {
  Job job = dynamodb::JobOf(exchange.request.target, exchange.request.body);
  job.abandoned = &exchange.peer.gone;
  if (needs_keys()) {
    job.key_id =
        exchange.peer.proven_key == ClaimedKey(exchange) ? ClaimedKey(exchange) : kUnprovenKey;
  }
  Admission::Ticket ticket(scheduler_.admission(), scheduler_.RequestFor(job));
  const bool admitted = co_await ticket;
  if (!admitted) {
    exchange.response = dynamodb::OverloadResponse(job);
    co_return;
  }
  const auto serve = [&](Router& router) { return ServeOn(router, ticket, exchange); };
  Task<> running = scheduler_.Run(ticket, serve);
  co_await running;
  if (exchange.identified && needs_keys()) exchange.peer.proven_key = ClaimedKey(exchange);
}

Task<> Dispatcher::ServeOn(Router& router, Admission::Ticket& ticket, Exchange& exchange) {
  exchange.body_digest = net::http::Sha256(exchange.request.body);
  Authenticator& authenticator =
      &router == &scheduler_.router() ? authenticator_ : bulk_authenticator_;
  absl::StatusOr<Caller> caller = co_await authenticator.Identify(exchange);
  if (!caller.ok()) {
    exchange.response = AuthenticationError(caller.status());
    co_return;
  }
  exchange.identified = true;
  const Invocation invocation = InvocationOf(exchange.message->headers);
  const std::string request_id = invocation.id.empty() ? "" : RequestIdOf(invocation.id, exchange);
  exchange.request.request_id = request_id;
  exchange.request.first_attempt = invocation.first_attempt;
  exchange.request.caller = *std::move(caller);
  exchange.response = co_await dynamodb::Serve(router, ticket, std::move(exchange.request));
}

Task<> Dispatcher::ServeSite(Exchange& exchange) {
  Page page = co_await site_(scheduler_, *exchange.message);
  exchange.response = {.status = page.status, .body = std::move(page.body)};
  exchange.content_type = page.content_type;
  exchange.extra_headers = std::move(page.headers);
}

Task<> Dispatcher::CheckHealth(Exchange& exchange) {
  Router& router = scheduler_.router();
  bool healthy = router.ready();
  if (healthy) healthy = (co_await router.keyring().AwaitCurrent(1s)).ok();
  exchange.response = {.status = healthy ? 200 : 503,
                       .body = fmt::format(R"({{"healthy":{}}})", healthy)};
}

}  // namespace roundel::router::http
