#include "bench/http/calls.h"

#include <algorithm>
#include <boost/asio/connect.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/host_name_verification.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>
#include <deque>
#include <iterator>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "bench/target.h"
#include "net/address.h"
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

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using net::http::Parser;

constexpr size_t kMaxResponseBytes = 64 * 1024 * 1024;
// A server may close a connection just as it is used again. Node's does so after five seconds.
constexpr Duration kLongestIdle = 2s;

Instant TimeNow() { return std::chrono::steady_clock::now(); }

struct HttpLine {
  explicit HttpLine(asio::io_context& io) : socket(io.get_executor()) {}

  // Calls `use` with the stream that carries HTTP.
  void Use(const auto& use) { tls ? use(*tls) : use(socket); }

  asio::basic_stream_socket<tcp, asio::io_context::executor_type> socket;
  std::optional<asio::ssl::stream<decltype(socket)&>> tls;
  Parser parser{Parser::Kind::kResponses, kMaxResponseBytes};
  Instant last_used;
};

struct HttpEndpoint {
  std::string host;
  std::string name;  // Without the port.
  tcp::resolver::results_type addresses;
  std::vector<std::unique_ptr<HttpLine>> idle;
};

class AsioCalls final : public HttpCalls {
 public:
  explicit AsioCalls(const Connection& connection)
      : timeout_(connection.timeout), writer_(connection.signing), calls_(connection.slots) {}

  absl::Status Trust(const std::string& authority) {
    error_code error;
    tls_.emplace(asio::ssl::context::tls_client).set_verify_mode(asio::ssl::verify_peer);
    tls_->add_certificate_authority(asio::buffer(authority), error);
    return error ? Invalid("--ca: {}", error.message()) : absl::OkStatus();
  }

  absl::Status AddEndpoint(const std::string& host) {
    ASSIGN_OR_RETURN(const net::Address address, net::ParseAddress(host));
    error_code error;
    const auto found = tcp::resolver(io_).resolve(address.host, std::to_string(address.port),
                                                  tcp::resolver::numeric_service, error);
    if (error) return Invalid("looking up {}: {}", host, error.message());
    endpoints_.push_back({.host = host, .name = address.host, .addresses = found});
    return absl::OkStatus();
  }

  void Start(Slot slot, std::string_view operation, std::string_view body) override {
    const Instant now = TimeNow();
    Call& call = calls_[slot];
    call.endpoint = &endpoints_[started_++ % endpoints_.size()];
    call.deadline = now + timeout_;
    call.timed_out = false;
    deadlines_.emplace_back(call.deadline, slot);
    writer_.Write(call.endpoint->host, operation, body, call.request);

    auto& idle = call.endpoint->idle;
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
      const Instant due = deadlines_.empty() ? until : std::min(until, deadlines_.front().first);
      if (io_.run_one_until(due) == 0) io_.poll();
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
    HttpEndpoint* endpoint = nullptr;
    std::unique_ptr<HttpLine> line;  // Null unless it is in flight.
    std::string request;
    Instant deadline;
    bool timed_out = false;
  };

  void Dial(Slot slot) {
    Call& call = calls_[slot];
    call.line = std::make_unique<HttpLine>(io_);
    asio::async_connect(call.line->socket, call.endpoint->addresses,
                        [this, slot](error_code error, const tcp::endpoint& /*chosen*/) {
                          if (!error)
                            calls_[slot].line->socket.set_option(tcp::no_delay(true), error);
                          error ? Fail(slot, error.message()) : Handshake(slot);
                        });
  }

  void Handshake(Slot slot) {
    if (!tls_) {
      Write(slot);
      return;
    }
    Call& call = calls_[slot];
    auto& stream = call.line->tls.emplace(call.line->socket, *tls_);
    stream.set_verify_callback(asio::ssl::host_name_verification(call.endpoint->name));
    stream.async_handshake(asio::ssl::stream_base::client, [this, slot](error_code error) {
      error ? Fail(slot, error.message()) : Write(slot);
    });
  }

  void Write(Slot slot) {
    Call& call = calls_[slot];
    call.line->Use([&](auto& stream) {
      asio::async_write(stream, asio::buffer(call.request),
                        [this, slot](error_code error, size_t /*bytes*/) {
                          error ? Fail(slot, error.message()) : Read(slot);
                        });
    });
  }

  void Read(Slot slot) {
    HttpLine& line = *calls_[slot].line;
    const std::span<char> space = line.parser.space();
    line.Use([&](auto& stream) {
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
    std::unique_ptr<HttpLine> line = std::move(calls_[slot].line);
    net::http::Message& response = line->parser.message();
    ended_.push_back({.slot = slot, .status = response.status, .body = std::move(response.body)});
    if (!response.keep_alive || !line->socket.is_open()) return;
    line->parser.Next();
    if (line->parser.state() != Parser::State::kEmpty) return;
    line->last_used = TimeNow();
    calls_[slot].endpoint->idle.push_back(std::move(line));
  }

  void Fail(Slot slot, std::string_view why) {
    Call& call = calls_[slot];
    ended_.push_back({.slot = slot,
                      .body = fmt::format("{}: {}", call.endpoint->host,
                                          call.timed_out ? "no answer in time" : why),
                      .timed_out = call.timed_out});
    call.line.reset();
  }

  // Closing a socket makes its operation fail.
  void Expire(Instant now) {
    for (; !deadlines_.empty(); deadlines_.pop_front()) {
      const auto [deadline, slot] = deadlines_.front();
      Call& call = calls_[slot];
      if (!call.line || call.deadline != deadline) continue;
      if (deadline > now) break;
      call.timed_out = true;
      call.line->socket.close();
    }
  }

  asio::io_context io_{1};
  // Keeps io_ from stopping while no call is in flight.
  asio::executor_work_guard<asio::io_context::executor_type> busy_{io_.get_executor()};
  std::optional<asio::ssl::context> tls_;
  Duration timeout_;
  RequestWriter writer_;
  std::deque<HttpEndpoint> endpoints_;
  std::vector<Call> calls_;
  std::deque<Ended> ended_;
  size_t started_ = 0;
  std::deque<std::pair<Instant, Slot>> deadlines_;  // In order. Some are of calls that have ended.
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpCalls>> HttpCalls::Open(const Connection& connection) {
  auto calls = std::make_unique<AsioCalls>(connection);
  const std::string& authority = connection.security.authority;
  if (!authority.empty()) RETURN_IF_ERROR(calls->Trust(authority));
  for (const std::string& host : connection.endpoints) RETURN_IF_ERROR(calls->AddEndpoint(host));
  return calls;
}

}  // namespace roundel::bench
