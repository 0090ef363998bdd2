#include "router/http/server.h"

#include <prometheus/gauge.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <future>
#include <list>
#include <utility>

#include "base/check.h"
#include "base/resources.h"
#include "base/status.h"
#include "net/listener.h"
#include "router/http/connection.h"

namespace roundel::router::http {
namespace {

constexpr Duration kLongestSweepInterval = 1s;

// What all loops count together.
struct Usage {
  Usage(size_t max_buffered_bytes, Budget& bodies, prometheus::Registry& registry)
      : buffered_bytes(max_buffered_bytes, &bodies),
        anonymous_bytes(std::min(max_buffered_bytes, bodies.limit()) / 4, &buffered_bytes),
        bytes_gauge(prometheus::BuildGauge()
                        .Name("roundel_http_buffered_bytes")
                        .Help("Bytes of HTTP bodies that count against the router's bound.")
                        .Register(registry)
                        .Add({})),
        connections_gauge(prometheus::BuildGauge()
                              .Name("roundel_http_connections")
                              .Help("Open HTTP connections.")
                              .Register(registry)
                              .Add({})) {}

  void Publish() {
    bytes_gauge.Set(static_cast<double>(buffered_bytes.used()));
    connections_gauge.Set(static_cast<double>(connections));
  }

  Budget buffered_bytes;
  Budget anonymous_bytes;
  std::atomic<size_t> connections = 0;
  prometheus::Gauge& bytes_gauge;
  prometheus::Gauge& connections_gauge;
};

// The connections that one loop serves through its Scheduler. Any thread may call the methods.
class PerLoop {
 public:
  PerLoop(const Options& options, Scheduler& scheduler, net::SocketLoop& loop,
          prometheus::Registry& registry, Usage& usage)
      : loop_(loop),
        usage_(usage),
        context_{options.idle_timeout, usage.buffered_bytes,           usage.anonymous_bytes,
                 Routes(options),      Dispatcher(options, scheduler), Recorder(registry),
                 HeadWriter()} {
    loop_.Post([this] { Sweep(); });
  }

  net::SocketLoop& loop() { return loop_; }

  // If the server is `full`, the connection takes the place of the oldest anonymous one, or else is
  // turned away.
  void Adopt(net::Descriptor accepted, const net::TlsContext& tls, bool full) {
    ++usage_.connections;
    loop_.Post([this, &tls, full, accepted = std::move(accepted)]() mutable {
      if (full && std::ranges::none_of(connections_, &Connection::EvictIfAnonymous)) {
        --usage_.connections;
        TurnAway(accepted, tls);
      } else {
        tasks_.Spawn(Serve(std::make_unique<Socket>(loop_, std::move(accepted), tls)));
      }
    });
  }

  // Call it once, after the last Adopt.
  void BeginDrain() {
    loop_.Post([this] {
      draining_ = true;
      for (Connection& connection : connections_) connection.Drain();
      if (connections_.empty()) drained_.set_value();
    });
  }

  void AwaitDrain(Instant deadline) const { drained_future_.wait_until(deadline); }

 private:
  Task<> Serve(std::unique_ptr<Socket> socket) {
    const auto connection = connections_.emplace(connections_.end(), std::move(socket), context_);
    co_await connection->Run();
    --usage_.connections;
    connections_.erase(connection);
    if (draining_ && connections_.empty()) drained_.set_value();
  }

  // An empty send buffer takes the answer at once, and nobody waits for the client to read it.
  void TurnAway(const net::Descriptor& accepted, const net::TlsContext& tls) {
    const dynamodb::Response response =
        dynamodb::ErrorResponse(503, "ServiceUnavailable", "The router has too many connections");
    context_.recorder.Record(response, 0s);
    if (tls.enabled()) return;  // It could not be told without a handshake.
    std::string answer;
    context_.head_writer.Write(response, dynamodb::kContentType, "Connection: close\r\n",
                               std::chrono::system_clock::now(), answer);
    answer += response.body;
    send(accepted.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
  }

  // One timer for all costs less than setting one for each request.
  void Sweep() {
    const Instant now = std::chrono::steady_clock::now();
    for (Connection& connection : connections_) connection.Expire(now);
    usage_.Publish();
    loop_.After(std::min(context_.idle_timeout / 4, kLongestSweepInterval), [this] { Sweep(); });
  }

  net::SocketLoop& loop_;
  Usage& usage_;
  ConnectionContext context_;
  std::list<Connection> connections_;
  TaskScope tasks_;
  bool draining_ = false;
  std::promise<void> drained_;
  std::future<void> drained_future_ = drained_.get_future();
};

// The other half is for storage and the cluster's links, which must never find none left.
size_t HalfOfOpenFiles() { return RaiseOpenFileLimit() / 2; }

}  // namespace

// Accepts on the first lane's loop, and deals the connections out to the lanes in turn.
class Server::Porter {
 public:
  Porter(Options options, net::TlsContext tls, std::unique_ptr<net::Listener> listener,
         Budget& bodies, prometheus::Registry& registry)
      : options_(std::move(options)),
        tls_(std::move(tls)),
        listener_(std::move(listener)),
        registry_(registry),
        max_connections_(std::min(options_.max_connections, HalfOfOpenFiles())),
        usage_(options_.max_buffered_bytes, bodies, registry) {
    options_.address = listener_->address();
  }

  const net::Address& address() const { return options_.address; }

  void AddLane(Scheduler& scheduler, net::SocketLoop& loop) {
    loops_.emplace_back(options_, scheduler, loop, registry_, usage_);
  }

  void Start() {
    CHECK(!loops_.empty(), "a server needs a Scheduler");
    loop().Post([this] {
      listener_->Start(loop(), [this](net::Descriptor accepted) { Admit(std::move(accepted)); });
    });
  }

  void Drain(Duration grace) {
    const Instant deadline = std::chrono::steady_clock::now() + grace;
    loop().Post([this] {
      listener_->Close();
      for (PerLoop& lane : loops_) lane.BeginDrain();
    });
    for (const PerLoop& lane : loops_) lane.AwaitDrain(deadline);
  }

 private:
  net::SocketLoop& loop() { return loops_.front().loop(); }

  void Admit(net::Descriptor accepted) {
    loops_[admitted_++ % loops_.size()].Adopt(std::move(accepted), tls_,
                                              usage_.connections >= max_connections_);
  }

  Options options_;
  net::TlsContext tls_;
  std::unique_ptr<net::Listener> listener_;
  prometheus::Registry& registry_;
  size_t max_connections_;
  Usage usage_;
  std::deque<PerLoop> loops_;
  size_t admitted_ = 0;
};

absl::StatusOr<std::unique_ptr<Server>> Server::Bind(const Options& options, Budget& bodies,
                                                     prometheus::Registry& registry) {
  ASSIGN_OR_RETURN(net::TlsContext tls, net::TlsContext::Load(options.tls));
  absl::StatusOr<std::unique_ptr<net::Listener>> listener = net::Listener::Bind(options.address);
  RETURN_IF_ERROR(
      WithContext(listener.status(), "cannot listen for HTTP on " + options.address.ToString()));
  return std::unique_ptr<Server>(new Server(
      std::make_unique<Porter>(options, std::move(tls), *std::move(listener), bodies, registry)));
}

Server::Server(std::unique_ptr<Porter> porter) : porter_(std::move(porter)) {}
Server::~Server() = default;

const net::Address& Server::address() const { return porter_->address(); }
void Server::Serve(Scheduler& scheduler, net::SocketLoop& its_loop) {
  porter_->AddLane(scheduler, its_loop);
}
void Server::Start() { porter_->Start(); }
void Server::Drain(Duration grace) { porter_->Drain(grace); }

}  // namespace roundel::router::http
