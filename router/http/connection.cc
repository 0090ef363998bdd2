#include "router/http/connection.h"

#include <absl/strings/match.h>
#include <absl/time/time.h>
#include <fmt/compile.h>
#include <isa-l/crc.h>

#include <algorithm>
#include <iterator>
#include <random>
#include <utility>

#include "router/dynamodb/caller_identity.h"
#include "router/errors.h"

namespace roundel::router::http {
namespace {

// AWS's request ids have 52 characters: ours are this many random ones, and a count in 16.
constexpr size_t kIdPrefixDigits = 36;

std::string_view ReasonOf(int status) {
  switch (status) {
    case 400:
      return "Bad Request";
    case 401:
      return "Unauthorized";
    case 403:
      return "Forbidden";
    case 404:
      return "Not Found";
    case 405:
      return "Method Not Allowed";
    case 413:
      return "Content Too Large";
    case 415:
      return "Unsupported Media Type";
    case 421:
      return "Misdirected Request";
    case 431:
      return "Request Header Fields Too Large";
    case 500:
      return "Internal Server Error";
    case 503:
      return "Service Unavailable";
    default:
      return status == 200 ? "OK" : "";
  }
}

uint32_t Crc32Of(std::string_view body) {
  return crc32_gzip_refl(0, reinterpret_cast<const uint8_t*>(body.data()), body.size());
}

using net::http::Parser;
using State = Parser::State;

// So much of a body is outside the budget, so that large requests cannot shut out small ones.
constexpr size_t kFreeBodyBytes = 16 * 1024;
constexpr Duration kLongestLinger = 5s;

Instant SteadyNow() { return std::chrono::steady_clock::now(); }

void Release(std::string& text) {
  text.clear();
  text.shrink_to_fit();
}

}  // namespace

HeadWriter::HeadWriter() {
  std::random_device random;
  while (id_prefix_.size() < kIdPrefixDigits) id_prefix_ += fmt::format("{:04X}", random() >> 16);
}

void HeadWriter::Write(const dynamodb::Response& response, std::string_view content_type,
                       std::string_view extra_headers, WallTime now, std::string& head) {
  if (const auto second = std::chrono::floor<std::chrono::seconds>(now); second != common_time_) {
    common_time_ = second;
    const std::string date =
        absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT", absl::FromChrono(now), absl::UTCTimeZone());
    common_ = fmt::format("Server: Roundel\r\nDate: {}\r\nx-amzn-RequestId: {}", date, id_prefix_);
  }
  head.clear();
  fmt::format_to(std::back_inserter(head),
                 FMT_COMPILE("HTTP/1.1 {} {}\r\n{}{:016X}\r\nContent-Type: {}\r\n"
                             "Content-Length: {}\r\nx-amz-crc32: {}\r\n{}\r\n"),
                 response.status, ReasonOf(response.status), common_, ++ids_made_, content_type,
                 response.body.size(), Crc32Of(response.body), extra_headers);
}

Connection::Connection(std::unique_ptr<Socket> socket, ConnectionContext& context)
    : socket_(std::move(socket)),
      context_(context),
      parser_(Parser::Kind::kRequests, kMaxBodyBytes),
      peer_{socket_->origin(), socket_->hung_up()},
      buffered_(context.buffered_bytes) {}

Task<> Connection::Run() {
  while (true) {
    Exchange exchange{.peer = peer_};
    const Arrival arrival = co_await ReadRequest(exchange);
    if (arrival == Arrival::kNever) co_return;
    exchange.began = SteadyNow();
    deadline_ = Instant::max();

    if (arrival == Arrival::kWhole) {
      context_.routes.Receive(parser_.message(), exchange);
    }
    if (exchange.step != Exchange::Step::kAnswer) co_await context_.dispatcher.Answer(exchange);

    const bool is_last = arrival == Arrival::kRefused || draining_ || !parser_.message().keep_alive;
    const bool written = co_await Answer(exchange, is_last);
    if (!written) co_return;
    if (is_last) break;
    parser_.Next();
    if (parser_.state() != State::kEmpty) co_await socket_->Yield();
  }
  co_await Linger();
}

void Connection::Expire(Instant now) {
  if (now > deadline_) socket_->Close();
}

void Connection::Drain() {
  draining_ = true;
  if (idle_) socket_->Close();
}

bool Connection::EvictIfAnonymous() {
  if (!is_anonymous() || std::exchange(evicted_, true)) return false;
  socket_->Close();
  return true;
}

Task<Connection::Arrival> Connection::ReadRequest(Exchange& exchange) {
  SetTimeout(context_.idle_timeout);
  bool invited = false;
  for (bool key_checked = false;;) {
    std::optional<dynamodb::Response> refusal = Refusal();
    // A body that needs some of the budget is read only for a key that exists.
    if (!refusal && buffered_.bytes() > 0 && is_anonymous() && !std::exchange(key_checked, true)) {
      refusal = co_await context_.dispatcher.CheckKeyId(peer_, parser_.message().headers);
    }
    if (refusal) {
      exchange.response = *std::move(refusal);
      co_return Arrival::kRefused;
    }
    if (parser_.state() == State::kDone) co_return Arrival::kWhole;
    if (AwaitsContinue() && !std::exchange(invited, true)) {
      co_await socket_->Write("HTTP/1.1 100 Continue\r\n\r\n", "");
    }

    idle_ = parser_.state() == State::kEmpty;
    if (idle_ && draining_) co_return Arrival::kNever;
    const size_t bytes = co_await socket_->Read(parser_.space());
    if (bytes == 0) co_return Arrival::kNever;
    parser_.Received(bytes);
    // Only the first bytes earn more time, so that a trickle cannot hold the connection.
    if (std::exchange(idle_, false) && parser_.state() != State::kEmpty)
      SetTimeout(context_.idle_timeout);
  }
}

std::optional<dynamodb::Response> Connection::Refusal() {
  switch (parser_.state()) {
    case State::kHeadTooLarge:
      return dynamodb::ErrorResponse(
          431, "RequestHeaderSectionTooLarge",
          fmt::format("The request's headers exceed {} bytes", Parser::kMaxHeadBytes));
    case State::kBodyTooLarge:
      return dynamodb::ErrorResponse(
          413, "RequestEntityTooLarge",
          fmt::format("The request's body exceeds {} bytes", kMaxBodyBytes));
    case State::kMalformed:
      return dynamodb::ErrorResponse(400, "MalformedHttpRequestException",
                                     "The request is not valid HTTP/1.1: " + parser_.fault());
    default:
      if (Hold(parser_.message().body.size())) return std::nullopt;
      return dynamodb::ErrorResponse(RouterOverloaded());
  }
}

bool Connection::AwaitsContinue() {
  const net::http::Message& request = parser_.message();
  if (parser_.state() != State::kInBody || request.is_http_1_0) return false;
  return absl::EqualsIgnoreCase(std::string(request.headers.Find("expect").value_or("")),
                                "100-continue");
}

// Health checks and browsers' preflights are no operations.
void Connection::Record(const Exchange& exchange) {
  if (exchange.step == Exchange::Step::kServe || !exchange.response.error.empty()) {
    context_.recorder.Record(exchange.response, SteadyNow() - exchange.began);
  }
}

Task<bool> Connection::Answer(Exchange& exchange, bool is_last) {
  net::http::Message& request = parser_.message();
  dynamodb::Response& response = exchange.response;
  if (request.body.size() > kFreeBodyBytes) Release(request.body);
  if (exchange.request.target == dynamodb::kIdentityTarget && !response.error.empty()) {
    response.body = dynamodb::IdentityErrorXml(response.error);
  }
  Hold(0);
  if (!Hold(response.body.size())) {
    // A write has been made by now, so the error must be one that leaves the outcome open.
    const std::string_view operation = response.operation;
    Release(response.body);
    response = dynamodb::ErrorResponse(500, "InternalServerError",
                                       "The router has no room to hold the answer; try again");
    response.operation = operation;
    exchange.content_type = dynamodb::kContentType;
    Hold(0);
  }
  Record(exchange);

  if (is_last) {
    exchange.extra_headers += "Connection: close\r\n";
  } else if (request.is_http_1_0) {
    exchange.extra_headers += "Connection: keep-alive\r\n";
  }
  context_.head_writer.Write(response, exchange.content_type, exchange.extra_headers,
                             std::chrono::system_clock::now(), head_);
  if (request.method == "HEAD") response.body.clear();
  SetTimeout(context_.idle_timeout);
  return socket_->Write(head_, response.body);
}

// Closing with input unread would reset the connection, and the client could lose its answer.
Task<> Connection::Linger() {
  Hold(0);
  SetTimeout(std::min(context_.idle_timeout, kLongestLinger));
  socket_->FinishWriting();
  std::string discarded(kFreeBodyBytes, '\0');
  for (size_t bytes = 1; bytes > 0;) bytes = co_await socket_->Read(discarded);
}

bool Connection::Hold(size_t body_bytes) {
  if (body_bytes > kFreeBodyBytes) {
    buffered_.MoveTo(is_anonymous() ? context_.anonymous_bytes : context_.buffered_bytes);
  }
  return buffered_.Resize(body_bytes - std::min(body_bytes, kFreeBodyBytes));
}

void Connection::SetTimeout(Duration patience) { deadline_ = SteadyNow() + patience; }

}  // namespace roundel::router::http
