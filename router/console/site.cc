#include "router/console/site.h"

#include <absl/strings/match.h>
#include <arpa/inet.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/check.h"
#include "base/protobuf_compat.h"
#include "base/status.h"
#include "base/task.h"
#include "net/http/message.h"
#include "router/access/keyring.h"
#include "router/console/files.h"
#include "router/dynamodb/protocol.h"
#include "router/grpc/methods.h"

namespace roundel::router::console {
namespace {

// Keeps other sites' pages from reading or writing through a browser that can reach the console.
// That matters most while a cluster has no keys. Each check gives the refusal, if there is one.
class Guard {
 public:
  Guard(std::string own_host, bool tls) : own_host_(std::move(own_host)), tls_(tls) {}

  // A page whose DNS name has been pointed at our address is of the same origin, as browsers see
  // it. But it cannot hide that name, nor has the router a certificate for it.
  std::optional<dynamodb::Response> CheckHost(const net::http::Message& request) const;
  // For a call of the API.
  static std::optional<dynamodb::Response> CheckSameOrigin(const net::http::Message& request);

 private:
  std::string own_host_;
  bool tls_;
};

// Of HOST, HOST:PORT or [IPV6]:PORT.
std::string HostIn(std::string_view authority) {
  if (authority.starts_with('[')) return std::string(authority.substr(1, authority.find(']') - 1));
  return std::string(authority.substr(0, authority.find(':')));
}

bool IsIpAddress(const std::string& host) {
  in6_addr parsed{};
  return inet_pton(AF_INET, host.c_str(), &parsed) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
}

// A proxy in front may add TLS, so either scheme will do.
bool IsOriginOf(std::string_view origin, std::string_view authority) {
  return origin == fmt::format("http://{}", authority) ||
         origin == fmt::format("https://{}", authority);
}

std::optional<dynamodb::Response> Guard::CheckHost(const net::http::Message& request) const {
  const std::string host = HostIn(request.headers.Find("host").value_or(""));
  if (tls_ || IsIpAddress(host) || absl::EqualsIgnoreCase(host, "localhost") ||
      absl::EqualsIgnoreCase(host, own_host_)) {
    return std::nullopt;
  }
  return dynamodb::ErrorResponse(
      421, "MisdirectedRequest",
      "Without TLS the console answers only to an IP address, to localhost "
      "and to the name in --console");
}

std::optional<dynamodb::Response> Guard::CheckSameOrigin(const net::http::Message& request) {
  const net::http::Headers& headers = request.headers;
  const std::optional<std::string_view> origin = headers.Find("origin");
  if ((origin && !IsOriginOf(*origin, headers.Find("host").value_or(""))) ||
      headers.Find("sec-fetch-site").value_or("same-origin") != "same-origin") {
    return dynamodb::ErrorResponse(403, "Forbidden", "Only the console's own pages may call it");
  }
  // No form can send this type, and another site's script must first ask, which is never granted.
  const std::string_view type = headers.Find("content-type").value_or("");
  if (type.substr(0, type.find(';')) != "application/json") {
    return dynamodb::ErrorResponse(415, "SerializationException",
                                   "The Content-Type must be application/json");
  }
  return std::nullopt;
}

// The calls that carry items speak DynamoDB's JSON, and the others the JSON form of roundel.v1's
// messages. The pages need no more, so no more is served.
constexpr auto kDynamoDbCalls = std::to_array<std::string_view>(
    {"GetItem", "PutItem", "UpdateItem", "DeleteItem", "Query", "Scan", "ExecuteStatement"});
constexpr auto kNativeCalls = std::to_array<std::string_view>(
    {"DescribeCluster", "DescribeLoad", "ListTables", "DescribeTable", "CreateTable", "UpdateTable",
     "DeleteTable", "DescribeStream", "GetShardIterator", "GetRecords", "UpdateContinuousBackups",
     "ListItemVersions", "RestoreTableToPointInTime", "PreviewRewind", "RewindTables"});
// Admission knows what DynamoDB's JSON takes once it is parsed, but not what protobuf's does.
constexpr size_t kMaxNativeCallBytes = 64 << 10;

const rpc::Method& NativeMethod(std::string_view operation) {
  return *rpc::MethodAt(fmt::format("/{}/{}", rpc::kServiceName, operation));
}

Task<dynamodb::Response> CallNative(Router& router, Admission::Ticket& ticket, const Caller& caller,
                                    std::string_view operation, const std::string& body) {
  namespace util = google::protobuf::util;
  const rpc::Method& method = NativeMethod(operation);
  v1::PipelineRequest in;
  if (!util::JsonStringToMessage(body, &method.RequestIn(in)).ok()) {
    co_return dynamodb::ErrorResponse(
        400, "SerializationException",
        fmt::format("The body is not a {}Request in JSON", operation));
  }
  v1::PipelineResponse out;
  const rpc::MethodContext context{router, caller, ticket};
  const absl::Status status =
      co_await method.run(context, method.RequestIn(in), method.ResponseIn(out));
  if (!status.ok()) co_return dynamodb::ErrorResponse(status);

  // Items are in the message only as bytes.
  CHECK(out.ParseFromString(out.SerializeAsString()), "the router's own message is malformed");
  util::JsonPrintOptions options;
  PrintDefaultValues(options);
  dynamodb::Response response;
  const bool printed =
      util::MessageToJsonString(method.ResponseIn(out), &response.body, options).ok();
  if (!printed)
    co_return dynamodb::ErrorResponse(absl::InternalError("cannot write the answer as JSON"));
  co_return response;
}

Task<> Call(Router& router, Admission::Ticket& ticket, std::string_view operation,
            dynamodb::Request call, const std::string& body, dynamodb::Response& response) {
  if (std::ranges::count(kNativeCalls, operation) > 0) {
    response = co_await CallNative(router, ticket, call.caller, operation, body);
  } else {
    response = co_await dynamodb::Serve(router, ticket, std::move(call));
  }
}

// Answers POST /api/OPERATION, as the caller whose key it bears. Each operation is passed to one of
// the front doors' own handlers, so the same rules of access apply.
Task<dynamodb::Response> AnswerCall(Scheduler& scheduler, const net::Origin& origin,
                                    std::string_view operation, const net::http::Message& request) {
  const Credentials credentials = CredentialsIn(request.headers.Find("authorization").value_or(""));
  const std::string target = fmt::format("DynamoDB_20120810.{}", operation);
  Job job = dynamodb::JobOf(target, request.body);
  const bool native = std::ranges::count(kNativeCalls, operation) > 0;
  Router& own = scheduler.router();
  Trace trace{.door = "console",
              .origin = origin,
              .operation = native ? NativeMethod(operation).operation : job.operation,
              .began = own.loop().Now()};
  absl::StatusOr<Caller> caller = co_await own.keyring().Identify(credentials);
  if (!caller.ok()) {
    dynamodb::Response refusal = dynamodb::ErrorResponse(caller.status());
    if (absl::IsUnauthenticated(caller.status())) {
      refusal.status = 401;
      own.log().Refuse(trace, credentials.key_id, refusal.error);
    }
    co_return refusal;
  }
  if (!native && std::ranges::count(kDynamoDbCalls, operation) == 0) {
    co_return dynamodb::ErrorResponse(404, "UnknownOperationException",
                                      "The console has no such operation");
  }
  if (native && request.body.size() > kMaxNativeCallBytes) {
    co_return dynamodb::ErrorResponse(
        413, "RequestEntityTooLarge",
        fmt::format("The request's body exceeds {} bytes", kMaxNativeCallBytes));
  }

  caller->Attach(trace);
  job.key_id = caller->key_id();
  Admission::Ticket ticket(scheduler.admission(), scheduler.RequestFor(job));
  const bool admitted = co_await ticket;
  if (!admitted) co_return dynamodb::OverloadResponse(job);
  dynamodb::Response response;
  const auto serve = [&](Router& router) {
    return Call(router, ticket, operation,
                {.target = target,
                 .body = request.body,
                 .request_id = request.headers.Find("x-request-id").value_or(""),
                 .caller = *caller},
                request.body, response);
  };
  Task<> running = scheduler.Run(ticket, serve);
  co_await running;
  own.log().Finish(trace, response.error);
  co_return response;
}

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
  if (router.healthy()) return PageOf({.body = R"({"healthy":true})"});
  return PageOf({.status = 503, .body = R"({"healthy":false})"});
}

Task<http::Page> Route(const Guard& guard, Scheduler& scheduler, const net::Origin& origin,
                       const Message& request) {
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
  co_return PageOf(co_await AnswerCall(scheduler, origin, operation, request));
}

Task<http::Page> ServeConsole(Guard guard, Scheduler& scheduler, const net::Origin& origin,
                              const Message& request) {
  http::Page page = co_await Route(guard, scheduler, origin, request);
  page.headers += kProtections;
  co_return page;
}

}  // namespace

http::Site MakeSite(const net::Address& address, bool tls) {
  return [guard = Guard(address.host, tls)](Scheduler& scheduler, const net::Origin& origin,
                                            const Message& request) {
    return ServeConsole(guard, scheduler, origin, request);
  };
}

}  // namespace roundel::router::console
