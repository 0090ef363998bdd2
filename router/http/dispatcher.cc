#include "router/http/dispatcher.h"

#include <utility>

namespace roundel::router::http {
namespace {

json::Response HealthOf(const Router& router) {
  if (router.ready()) return {.body = R"({"healthy":true})"};
  return {.status = 503, .body = R"({"healthy":false})"};
}

}  // namespace

void Dispatcher::Dispatch(Exchange& exchange) {
  if (outbound_.empty()) post_home_([this] { SendOutbound(); });
  outbound_.push_back(&exchange);
}

void Dispatcher::SendOutbound() {
  router_.loop().Post([this, batch = std::exchange(outbound_, {})] {
    for (Exchange* exchange : batch) tasks_.Spawn(Answer(*exchange));
  });
}

Task<> Dispatcher::Answer(Exchange& exchange) {
  if (exchange.step == Exchange::Step::kServe) {
    exchange.response = co_await json::Serve(router_, room_, exchange.request);
  } else {
    exchange.response = HealthOf(router_);
  }
  if (homebound_.empty()) router_.loop().Defer([this] { SendHomebound(); });
  homebound_.push_back(&exchange);
}

void Dispatcher::SendHomebound() {
  post_home_([batch = std::exchange(homebound_, {})] {
    for (Exchange* exchange : batch) exchange->returned.Set(true);
  });
}

}  // namespace roundel::router::http
