#include "router/http/dispatcher.h"

#include <utility>

#include "base/status.h"

namespace roundel::router::http {
namespace {

Task<json::Response> HealthOf(Router& router) {
  bool healthy = router.ready();
  if (healthy) healthy = (co_await router.keyring().AwaitCurrent(1s)).ok();
  co_return json::Response{.status = healthy ? 200 : 503,
                           .body = fmt::format(R"({{"healthy":{}}})", healthy)};
}

json::Response RefusalOfStranger(const absl::Status& why) {
  if (absl::IsUnavailable(why)) return json::ErrorResponse(why);
  return json::ErrorResponse(400, SignatureErrorName(why), MessageOf(why));
}

}  // namespace

Task<> Dispatcher::Answer(Exchange& exchange) {
  if (exchange.step == Exchange::Step::kServe) {
    absl::StatusOr<Caller> caller = co_await signatories_.Identify(exchange);
    if (caller.ok()) {
      exchange.request.caller = *std::move(caller);
      exchange.response = co_await json::Serve(router_, room_, std::move(exchange.request));
    } else {
      exchange.response = RefusalOfStranger(caller.status());
    }
  } else if (exchange.step == Exchange::Step::kServeSite) {
    co_await ServeSite(exchange);
  } else {
    exchange.response = co_await HealthOf(router_);
  }
}

Task<> Dispatcher::ServeSite(Exchange& exchange) {
  Page page = co_await site_(router_, room_, *exchange.message);
  exchange.response = {.status = page.status, .body = std::move(page.body)};
  exchange.content_type = page.content_type;
  exchange.extra_headers = std::move(page.headers);
}

}  // namespace roundel::router::http
