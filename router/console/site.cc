#include "router/console/site.h"

#include <algorithm>
#include <utility>

#include "router/console/api.h"
#include "router/console/files.h"
#include "router/console/guard.h"
#include "router/dynamodb/protocol.h"

namespace roundel::router::console {
namespace {

using net::http::Message;

constexpr std::string_view kApiPath = "/api/";
constexpr std::string_view kJsonType = "application/json";

// A page may run and fetch only what is served here, and no script may turn text into markup.
constexpr std::string_view kProtections =
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'\r\n"
    "Cross-Origin-Opener-Policy: same-origin\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "X-Content-Type-Options: nosniff\r\n"
    "Referrer-Policy: same-origin\r\n"
    "Cache-Control: no-store\r\n";

std::string_view ContentTypeOf(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".svg")) return "image/svg+xml";
  return "text/javascript; charset=utf-8";
}

http::Page PageOf(dynamodb::Response response) {
  return {.status = response.status,
          .content_type = kJsonType,
          .headers = response.status == 401 ? "WWW-Authenticate: Bearer\r\n" : "",
          .body = std::move(response.body)};
}

http::Page WrongMethod(std::string_view allowed) {
  http::Page page = PageOf(
      dynamodb::ErrorResponse(405, "MethodNotAllowed", fmt::format("This path takes {}", allowed)));
  page.headers = fmt::format("Allow: {}\r\n", allowed);
  return page;
}

http::Page FileAt(std::string_view path) {
  const auto files = Files();
  const auto file =
      std::ranges::find(files, path == "/" ? "index.html" : path.substr(1), &File::name);
  if (file == files.end()) return PageOf(dynamodb::ErrorResponse(404, "NotFound", "No such page"));
  return {.content_type = ContentTypeOf(file->name), .body = std::string(file->text)};
}

http::Page Readiness(const Router& router) {
  if (router.ready()) return PageOf({.body = R"({"healthy":true})"});
  return PageOf({.status = 503, .body = R"({"healthy":false})"});
}

Task<http::Page> Route(const Guard& guard, Scheduler& scheduler, const Message& request) {
  const std::string_view path =
      std::string_view(request.target).substr(0, request.target.find('?'));
  const bool gets = request.method == "GET" || request.method == "HEAD";
  if (gets && path == "/health") co_return Readiness(scheduler.router());
  if (auto refusal = guard.CheckHost(request)) co_return PageOf(*std::move(refusal));
  if (!path.starts_with('/'))
    co_return PageOf(dynamodb::ErrorResponse(404, "NotFound", "No such page"));
  if (!path.starts_with(kApiPath)) co_return gets ? FileAt(path) : WrongMethod("GET, HEAD");

  if (request.method != "POST") co_return WrongMethod("POST");
  if (auto refusal = Guard::CheckSameOrigin(request)) co_return PageOf(*std::move(refusal));
  const std::string_view operation = path.substr(kApiPath.size());
  co_return PageOf(co_await AnswerCall(scheduler, operation, request));
}

Task<http::Page> ServeConsole(Guard guard, Scheduler& scheduler, const Message& request) {
  http::Page page = co_await Route(guard, scheduler, request);
  page.headers += kProtections;
  co_return page;
}

}  // namespace

http::Site MakeSite(const net::Address& address, bool tls) {
  return [guard = Guard(address.host, tls)](Scheduler& scheduler, const Message& request) {
    return ServeConsole(guard, scheduler, request);
  };
}

}  // namespace roundel::router::console
