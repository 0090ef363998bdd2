#include "server/metrics_server.h"

#include <fmt/core.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <list>
#include <utility>

#include "base/status.h"
#include "net/http/parser.h"
#include "net/http/text.h"
#include "net/listener.h"
#include "router/http/socket.h"

namespace roundel::server {
namespace {

// One more closes the oldest, so connections that idle or stall keep nobody out.
constexpr size_t kMaxScrapes = 32;

}  // namespace

// Answers one request on each connection, on a loop of its own. prometheus-cpp has a server too,
// but Debian builds it without IPv6.
class MetricsServer::Port {
 public:
  Port(std::unique_ptr<net::Listener> listener, const prometheus::Registry& registry)
      : registry_(registry), listener_(std::move(listener)) {
    listener_->Start(
        loop_, [this](net::Descriptor accepted) { tasks_.Spawn(Serve(std::move(accepted))); });
    loop_.Start();
  }
  ~Port() { loop_.DropWork(); }

 private:
  using Socket = router::http::Socket;

  Task<> Serve(net::Descriptor accepted) {
    Socket socket(loop_, std::move(accepted), net::TlsContext());
    if (open_.size() == kMaxScrapes) {
      open_.front()->Close();
      open_.pop_front();
    }
    open_.push_back(&socket);
    co_await Answer(socket);
    open_.remove(&socket);
  }

  Task<> Answer(Socket& socket) {
    using net::http::Parser;
    Parser parser(Parser::Kind::kRequests, /*max_body_bytes=*/0);
    while (parser.unfinished()) {
      const size_t bytes = co_await socket.Read(parser.space());
      if (bytes == 0) co_return;
      parser.Received(bytes);
    }
    const net::http::Message& request = parser.message();
    std::string_view target = request.target;
    const bool found = parser.state() == Parser::State::kDone && request.method == "GET" &&
                       net::http::TakeUntil(target, '?') == "/metrics";
    const std::string body = found ? prometheus::TextSerializer().Serialize(registry_.Collect())
                                   : "There is only GET /metrics\n";
    const std::string head = fmt::format(
        "HTTP/1.1 {}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
        "Content-Length: {}\r\nConnection: close\r\n\r\n",
        found ? "200 OK" : "404 Not Found", body.size());
    co_await socket.Write(head, body);
  }

  const prometheus::Registry& registry_;
  net::SocketLoop loop_;
  std::unique_ptr<net::Listener> listener_;
  std::list<Socket*> open_;  // Oldest first.
  TaskScope tasks_;
};

MetricsServer::MetricsServer() : registry_(std::make_unique<prometheus::Registry>()) {}
MetricsServer::~MetricsServer() = default;

absl::Status MetricsServer::Listen(const std::optional<net::Address>& address) {
  if (!address) return absl::OkStatus();
  absl::StatusOr<std::unique_ptr<net::Listener>> listener = net::Listener::Bind(*address);
  RETURN_IF_ERROR(
      WithContext(listener.status(), "cannot listen for --metrics on " + address->ToString()));
  url_ = fmt::format("http://{}/metrics", (*listener)->address().ToString());
  port_ = std::make_unique<Port>(*std::move(listener), *registry_);
  return absl::OkStatus();
}

}  // namespace roundel::server
