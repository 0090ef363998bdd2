#include "router/http/dispatcher.h"

#include <utility>

#include "router/errors.h"

namespace roundel::router::http {
namespace {

constexpr Duration kLongestWaitForRoom = kDefaultTimeout / 2;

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
    const std::string_view target = exchange.request.target;
    const size_t bytes = LargestResponseBytes(target.substr(target.find('.') + 1));
    ResponseRoom::Share share(room_);
    bool has_room = bytes == 0;
    if (!has_room) has_room = co_await share.Reserve(bytes, kLongestWaitForRoom);
    if (has_room) {
      exchange.response = co_await json::Serve(router_, exchange.request);
    } else {
      exchange.response = json::ErrorResponse(RouterOverloaded());
    }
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
