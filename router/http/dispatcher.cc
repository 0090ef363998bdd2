#include "router/http/dispatcher.h"

#include <utility>

#include "base/status.h"
#include "router/http/control.h"
#include "router/http/invocation.h"

namespace roundel::router::http {
namespace {

// More than can be valid at once, so it is reached only by keys that have come and gone.
constexpr size_t kMaxVerifiers = 2048;

constexpr size_t kRequestIdDigits = 32;
// Whoever knows a key's id can claim it, so a claim earns that key's turn only once it has been
// proven.
constexpr std::string_view kUnprovenKey = "?";

std::string_view ClaimedKey(const absl::StatusOr<Authorization>& authorization) {
  return authorization.ok() ? authorization->access_key : "";
}

std::string_view ClaimedKey(const Exchange& exchange) { return ClaimedKey(exchange.authorization); }

dynamodb::Response Unidentified(const absl::Status& why, std::string_view claimed_key,
                                const Trace& trace, Router& router) {
  if (absl::IsUnavailable(why)) return dynamodb::ErrorResponse(why);
  router.log().Refuse(trace, claimed_key, SignatureErrorName(why));
  return dynamodb::ErrorResponse(400, SignatureErrorName(why), MessageOf(why));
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

Task<absl::StatusOr<Caller>> Authenticator::Identify(const Exchange& exchange) {
  Keyring& keyring = router_.keyring();
  CO_RETURN_IF_ERROR(co_await keyring.AwaitCurrent(kDefaultTimeout));
  if (!required()) {
    // Or it would share the tables of those who send no key id.
    if (router_.sandboxes() != nullptr && router_.sandboxes()->isolates() &&
        absl::IsInvalidArgument(exchange.authorization.status())) {
      co_return WithContext(exchange.authorization.status(), kIsolatedKeyRule);
    }
    co_return Caller::Unrestricted(ClaimOf(ClaimedKey(exchange)));
  }
  CO_RETURN_IF_ERROR(exchange.authorization.status());

  const std::string_view id = exchange.authorization->access_key;
  if (IsOwn(id)) {
    CO_RETURN_IF_ERROR(Verify(exchange, own_->access_key, own_->secret_key));
    co_return Caller::Unrestricted();
  }
  KeyPtr key = co_await keyring.FindValid(id);
  if (!key) co_return UnknownAccessKey();
  CO_RETURN_IF_ERROR(Verify(exchange, key->id(), key->secret()));
  co_return keyring.CallerWith(*key);
}

Task<absl::Status> Authenticator::Recognise(absl::StatusOr<Authorization> authorization) {
  CO_RETURN_IF_ERROR(co_await router_.keyring().AwaitCurrent(kDefaultTimeout));
  if (!required()) co_return absl::OkStatus();
  CO_RETURN_IF_ERROR(authorization.status());
  if (IsOwn(authorization->access_key)) co_return absl::OkStatus();
  const KeyPtr key = co_await router_.keyring().FindValid(authorization->access_key);
  co_return key ? absl::OkStatus() : UnknownAccessKey();
}

bool Authenticator::IsOwn(std::string_view id) const {
  return own_ && id == own_->access_key && !router_.keyring().has_keys();
}

absl::Status Authenticator::Verify(const Exchange& exchange, const std::string& id,
                                   const std::string& secret) {
  if (verifiers_.size() >= kMaxVerifiers) verifiers_.clear();
  lookup_.assign(id).append("/").append(secret);
  auto found = verifiers_.find(lookup_);
  if (found == verifiers_.end()) {
    found = verifiers_.emplace(lookup_, Verifier({id, secret}, over_tls_)).first;
  }
  return found->second.Verify(*exchange.message, exchange.body_digest, *exchange.authorization,
                              router_.loop().WallClock());
}

Task<> Dispatcher::Answer(Exchange& exchange) {
  if (exchange.step == Exchange::Step::kServe) return ServeOperation(exchange);
  if (exchange.step == Exchange::Step::kControl) return ServeControl(exchange);
  return exchange.step == Exchange::Step::kServeSite ? ServeSite(exchange) : CheckHealth(exchange);
}

Task<std::optional<dynamodb::Response>> Dispatcher::CheckKeyId(const Peer& peer,
                                                               const net::http::Headers& headers) {
  if (site_) co_return std::nullopt;
  const absl::StatusOr<Authorization> authorization = ParseAuthorization(headers);
  const absl::Status known = co_await authenticator_.Recognise(authorization);
  if (known.ok()) co_return std::nullopt;
  const Job job = dynamodb::JobOf(headers.Find("x-amz-target").value_or(""), "");
  const Trace trace{.door = "http", .origin = peer.origin, .operation = job.operation};
  co_return Unidentified(known, ClaimedKey(authorization), trace, scheduler_.router());
}

Task<> Dispatcher::ServeOperation(Exchange& exchange) {
  Job job = dynamodb::JobOf(exchange.request.target, exchange.request.body);
  job.abandoned = &exchange.peer.gone;
  if (needs_keys()) {
    job.key_id =
        exchange.peer.proven_key == ClaimedKey(exchange) ? ClaimedKey(exchange) : kUnprovenKey;
  }
  Admission::Ticket ticket(scheduler_.admission(), scheduler_.RequestFor(job));
  Loop& loop = scheduler_.router().loop();
  Trace trace{.door = "http",
              .origin = exchange.peer.origin,
              .operation = job.operation,
              .began = loop.Now()};
  const bool admitted = co_await ticket;
  if (ticket.waited()) trace.queued = loop.Now() - trace.began;
  const auto serve = [&](Router& router) { return ServeOn(router, ticket, exchange, trace); };
  if (admitted) {
    Task<> running = scheduler_.Run(ticket, serve);
    co_await running;
  } else {
    exchange.response = dynamodb::OverloadResponse(job);
  }
  scheduler_.router().log().Finish(trace, exchange.response.error);
  if (trace.identified && needs_keys()) exchange.peer.proven_key = ClaimedKey(exchange);
}

Task<> Dispatcher::ServeOn(Router& router, Admission::Ticket& ticket, Exchange& exchange,
                           Trace& trace) {
  // For the signature, and for the request id even where nothing is signed.
  exchange.body_digest = net::http::Sha256(exchange.request.body);
  Authenticator& authenticator =
      &router == &scheduler_.router() ? authenticator_ : bulk_authenticator_;
  absl::StatusOr<Caller> caller = co_await authenticator.Identify(exchange);
  if (!caller.ok()) {
    exchange.response = Unidentified(caller.status(), ClaimedKey(exchange), trace, router);
    co_return;
  }
  caller->Attach(trace);
  const Invocation invocation = InvocationOf(exchange.message->headers);
  const std::string request_id = invocation.id.empty() ? "" : RequestIdOf(invocation.id, exchange);
  exchange.request.request_id = request_id;
  exchange.request.first_attempt = invocation.first_attempt;
  exchange.request.caller = *std::move(caller);
  exchange.response = co_await dynamodb::Serve(router, ticket, std::move(exchange.request));
}

Task<> Dispatcher::ServeControl(Exchange& exchange) {
  const net::http::Message& request = *exchange.message;
  exchange.body_digest = net::http::Sha256(request.body);
  const absl::StatusOr<Caller> caller = co_await authenticator_.Identify(exchange);
  if (caller.ok()) {
    exchange.response =
        co_await Control(scheduler_.router(), *caller, request.target, request.body);
  } else {
    const Trace trace{
        .door = "http", .origin = exchange.peer.origin, .operation = kControlOperation};
    exchange.response =
        Unidentified(caller.status(), ClaimedKey(exchange), trace, scheduler_.router());
  }
}

Task<> Dispatcher::ServeSite(Exchange& exchange) {
  Page page = co_await site_(scheduler_, exchange.peer.origin, *exchange.message);
  exchange.response = {.status = page.status, .body = std::move(page.body)};
  exchange.content_type = page.content_type;
  exchange.extra_headers = std::move(page.headers);
}

Task<> Dispatcher::CheckHealth(Exchange& exchange) {
  const bool healthy = scheduler_.router().healthy();
  exchange.response = {.status = healthy ? 200 : 503,
                       .body = fmt::format(R"({{"healthy":{}}})", healthy)};
  co_return;
}

}  // namespace roundel::router::http
