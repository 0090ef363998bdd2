#include "bench/http/calls.h"

#include <boost/asio/write.hpp>
#include <deque>
#include <iterator>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "bench/http/deadlines.h"
#include "bench/http/sockets.h"
#include "net/http/parser.h"
#include "net/http/sigv4.h"

namespace roundel::bench {
namespace {

// Writes signed DynamoDB requests. Each has a new invocation id, as an SDK's first attempt has.
class RequestWriter {
 public:
  explicit RequestWriter(const Signing& signing);

  // Replaces `request`.
  void Write(std::string_view host, std::string_view operation, std::string_view body,
             std::string& request);

 private:
  void UpdateTime();

  Signing signing_;
  net::http::Signer signer_;
  std::mt19937_64 random_;
  net::http::Message message_{.method = "POST", .target = "/"};
  std::chrono::sys_seconds time_;
  std::string timestamp_;
  std::string scope_;
};

constexpr std::string_view kSignedHeaders =
    "amz-sdk-invocation-id;content-type;host;x-amz-date;x-amz-target";

// Not from --seed: a second run would repeat the first one's ids, and be taken for its retries.
uint64_t FreshSeed() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>()(device);
}

RequestWriter::RequestWriter(const Signing& signing)
    : signing_(signing), signer_(signing.secret_key), random_(FreshSeed()) {}

void RequestWriter::Write(std::string_view host, std::string_view operation, std::string_view body,
                          std::string& request) {
  UpdateTime();
  net::http::Headers& headers = message_.headers;
  headers.Clear();
  headers.Add("host", host);
  headers.Add("content-type", "application/x-amz-json-1.0");
  headers.Add("x-amz-date", timestamp_);
  headers.Add("x-amz-target", std::string("DynamoDB_20120810.").append(operation));
  headers.Add("amz-sdk-invocation-id", fmt::format("{:016x}{:016x}", random_(), random_()));
  const net::http::Digest::Hex signature =
      signer_.Sign(message_, net::http::Sha256(body), {timestamp_, scope_, kSignedHeaders});

  request.assign("POST / HTTP/1.1\r\n");
  for (size_t i = 0; i < headers.size(); ++i) {
    request.append(headers[i].name).append(": ").append(headers[i].value).append("\r\n");
  }
  fmt::format_to(std::back_inserter(request),
                 "authorization: {} Credential={}/{}, SignedHeaders={}, Signature={}\r\n"
                 "content-length: {}\r\n\r\n",
                 net::http::kSigningAlgorithm, signing_.access_key, scope_, kSignedHeaders,
                 signature.view(), body.size());
  request.append(body);
}

void RequestWriter::UpdateTime() {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  if (now == time_) return;
  time_ = now;
  timestamp_ = net::http::FormatTimestamp(now);
  scope_ =
      fmt::format("{:.8}/{}/dynamodb/{}", timestamp_, signing_.region, net::http::kScopeTerminator);
}

using net::http::Parser;

constexpr size_t kMaxResponseBytes = 64 * 1024 * 1024;
// A server may close a connection just as it is used again. Node's does so after five seconds.
constexpr Duration kLongestIdle = 2s;

struct HttpLine {
  explicit HttpLine(asio::io_context& io) : socket(io) {}

  Socket socket;
  Parser parser{Parser::Kind::kResponses, kMaxResponseBytes};
  Instant last_used;
};

class AsioCalls final : public HttpCalls {
 public:
  explicit AsioCalls(const Connection& connection)
      : deadlines_(connection.timeout, connection.slots),
        writer_(connection.signing),
        idle_(connection.endpoints.size()),
        calls_(connection.slots) {}

  absl::Status Prepare(const Connection& connection) {
    return dialler_.Prepare(connection, "http/1.1");
  }

  void Start(Slot slot, std::string_view operation, std::string_view body) override {
    const Instant now = TimeNow();
    Call& call = calls_[slot];
    call.endpoint = started_++ % idle_.size();
    call.timed_out = false;
    deadlines_.Begin(slot, now);
    writer_.Write(dialler_.address(call.endpoint), operation, body, call.request);

    auto& idle = idle_[call.endpoint];
    if (idle.empty() || idle.back()->last_used + kLongestIdle < now) {
      idle.clear();
      Dial(slot);
    } else {
      call.line = std::move(idle.back());
      idle.pop_back();
      Write(slot);
    }
  }

  std::optional<Ended> Next(Instant until) override {
    while (ended_.empty()) {
      dialler_.Wait(deadlines_.Limit(until));
      const Instant now = TimeNow();
      Expire(now);
      if (now >= until && ended_.empty()) return std::nullopt;
    }
    Ended ended = std::move(ended_.front());
    ended_.pop_front();
    return ended;
  }

 private:
  struct Call {
    size_t endpoint = 0;
    std::unique_ptr<HttpLine> line;  // Null unless it is in flight.
    std::string request;
    bool timed_out = false;
  };

  void Dial(Slot slot) {
    Call& call = calls_[slot];
    call.line = std::make_unique<HttpLine>(dialler_.io());
    dialler_.Dial(call.endpoint, call.line->socket, [this, slot](error_code error) {
      error ? Fail(slot, error.message()) : Write(slot);
    });
  }

  void Write(Slot slot) {
    Call& call = calls_[slot];
    call.line->socket.Use([&](auto& stream) {
      asio::async_write(stream, asio::buffer(call.request),
                        [this, slot](error_code error, size_t /*bytes*/) {
                          error ? Fail(slot, error.message()) : Read(slot);
                        });
    });
  }

  void Read(Slot slot) {
    HttpLine& line = *calls_[slot].line;
    const std::span<char> space = line.parser.space();
    line.socket.Use([&](auto& stream) {
      stream.async_read_some(
          asio::buffer(space.data(), space.size()),
          [this, slot](error_code error, size_t bytes) { OnRead(slot, error, bytes); });
    });
  }

  void OnRead(Slot slot, error_code error, size_t bytes) {
    Parser& parser = calls_[slot].line->parser;
    if (error && error != asio::error::eof) {
      Fail(slot, error.message());
      return;
    }
    error ? parser.ReceivedEnd() : parser.Received(bytes);
    if (parser.unfinished()) {
      Read(slot);
    } else if (parser.state() == Parser::State::kDone) {
      Succeed(slot);
    } else {
      Fail(slot, parser.fault().empty() ? "the response is too large" : parser.fault());
    }
  }

  void Succeed(Slot slot) {
    deadlines_.End(slot);
    std::unique_ptr<HttpLine> line = std::move(calls_[slot].line);
    net::http::Message& response = line->parser.message();
    ended_.push_back({.slot = slot, .status = response.status, .body = std::move(response.body)});
    if (!response.keep_alive || !line->socket.tcp.is_open()) return;
    line->parser.Next();
    if (line->parser.state() != Parser::State::kEmpty) return;
    line->last_used = TimeNow();
    idle_[calls_[slot].endpoint].push_back(std::move(line));
  }

  void Fail(Slot slot, std::string_view why) {
    deadlines_.End(slot);
    Call& call = calls_[slot];
    ended_.push_back({.slot = slot,
                      .body = fmt::format("{}: {}", dialler_.address(call.endpoint),
                                          call.timed_out ? "no answer in time" : why),
                      .timed_out = call.timed_out});
    call.line.reset();
  }

  // Closing a socket makes its operation fail.
  void Expire(Instant now) {
    deadlines_.Expire(now, [this](Slot slot) {
      calls_[slot].timed_out = true;
      calls_[slot].line->socket.tcp.close();
    });
  }

  Dialler dialler_;
  Deadlines deadlines_;
  RequestWriter writer_;
  std::vector<std::vector<std::unique_ptr<HttpLine>>> idle_;  // By endpoint.
  std::vector<Call> calls_;
  std::deque<Ended> ended_;
  size_t started_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpCalls>> HttpCalls::Open(const Connection& connection) {
  auto calls = std::make_unique<AsioCalls>(connection);
  RETURN_IF_ERROR(calls->Prepare(connection));
  return calls;
}

}  // namespace roundel::bench
