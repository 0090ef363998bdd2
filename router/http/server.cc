#include "router/http/server.h"

#include <prometheus/gauge.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <deque>
#include <future>
#include <list>
#include <thread>
#include <utility>

#include "base/check.h"
#include "base/log.h"
#include "base/status.h"
#include "router/http/asio_socket.h"
#include "router/http/connection.h"

namespace roundel::router::http {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

constexpr Duration kLongestSweepInterval = 1s;
constexpr Duration kPauseAfterFailedAccept = 1s;

// What all threads count together.
struct Usage {
  Usage(size_t max_buffered_bytes, prometheus::Registry& registry)
      : buffered_bytes(max_buffered_bytes),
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
  std::atomic<size_t> connections = 0;
  prometheus::Gauge& bytes_gauge;
  prometheus::Gauge& connections_gauge;
};

// A thread, and the connections that it serves through one Router. Any thread may call the methods.
class Lane {
 public:
  Lane(const Options& options, Router& router, prometheus::Registry& registry, Usage& usage)
      : usage_(usage),
        desk_{options.idle_timeout,
              usage.buffered_bytes,
              Reception(options),
              Dispatcher(options, router, [this](Loop::Work work) { Post(std::move(work)); }),
              Recorder(registry),
              HeadWriter()} {
    Sweep();
    thread_ = std::thread([this] { io_.run(); });
  }

  ~Lane() {
    io_.stop();
    thread_.join();
  }

  asio::io_context& io() { return io_; }
  void Post(Loop::Work work) { asio::post(io_, std::move(work)); }

  // Takes a socket of io().
  void Adopt(std::unique_ptr<Socket> socket) {
    ++usage_.connections;
    Post([this, socket = std::move(socket)]() mutable { tasks_.Spawn(Serve(std::move(socket))); });
  }

  // Call it once, after the last Adopt.
  void BeginDrain() {
    Post([this] {
      draining_ = true;
      for (Connection& connection : connections_) connection.Drain();
      if (connections_.empty()) drained_.set_value();
    });
  }

  void AwaitDrain(Instant deadline) const { drained_future_.wait_until(deadline); }

 private:
  Task<> Serve(std::unique_ptr<Socket> socket) {
    const auto connection = connections_.emplace(connections_.end(), std::move(socket), desk_);
    co_await connection->Run();
    --usage_.connections;
    connections_.erase(connection);
    if (draining_ && connections_.empty()) drained_.set_value();
  }

  // One timer for all costs less than setting one for each request.
  void Sweep() {
    const Instant now = std::chrono::steady_clock::now();
    for (Connection& connection : connections_) connection.Expire(now);
    usage_.Publish();
    sweeper_.expires_after(std::min(desk_.idle_timeout / 4, kLongestSweepInterval));
    sweeper_.async_wait([this](error_code /*never_cancelled*/) { Sweep(); });
  }

  Usage& usage_;
  asio::io_context io_{1};
  asio::steady_timer sweeper_{io_};
  Desk desk_;
  std::list<Connection> connections_;
  TaskScope tasks_;
  bool draining_ = false;
  std::promise<void> drained_;
  std::future<void> drained_future_ = drained_.get_future();
  std::thread thread_;
};

// Raises the limit on open files as far as it goes, and returns half of it. The other half is for
// storage and the cluster's links, which must never find none left.
size_t ClaimOpenFiles() {
  rlimit files{};
  CHECK(getrlimit(RLIMIT_NOFILE, &files) == 0, "every process has this limit");
  const rlimit raised{.rlim_cur = files.rlim_max, .rlim_max = files.rlim_max};
  return (setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised : files).rlim_cur / 2;
}

}  // namespace

// Accepts on a thread of its own, and deals the connections out to the lanes in turn.
class Server::Listener {
 public:
  Listener(const Options& options, SocketMaker make_socket, prometheus::Registry& registry)
      : options_(options),
        make_socket_(std::move(make_socket)),
        registry_(registry),
        max_connections_(std::min(options.max_connections, ClaimOpenFiles())),
        usage_(options.max_buffered_bytes, registry),
        recorder_(registry) {}

  ~Listener() { StopAccepting(); }

  const net::Address& address() const { return options_.address; }

  absl::Status Listen() try {
    const auto found = tcp::resolver(io_).resolve(address().host, std::to_string(address().port),
                                                  tcp::resolver::numeric_service);
    acceptor_ = tcp::acceptor(io_, found.begin()->endpoint());
    options_.address.port = acceptor_.local_endpoint().port();
    return absl::OkStatus();
  } catch (const boost::system::system_error& error) {
    return absl::UnavailableError(
        fmt::format("cannot listen for HTTP on {}: {}; choose another address",
                    address().ToString(), error.code().message()));
  }

  void AddLane(Router& router) { lanes_.emplace_back(options_, router, registry_, usage_); }

  void Start() {
    CHECK(!lanes_.empty(), "a server needs a Router");
    Accept();
    thread_ = std::thread([this] { io_.run(); });
  }

  void Drain(Duration grace) {
    const Instant deadline = std::chrono::steady_clock::now() + grace;
    StopAccepting();
    acceptor_.close();
    for (Lane& lane : lanes_) lane.BeginDrain();
    for (const Lane& lane : lanes_) lane.AwaitDrain(deadline);
  }

 private:
  void StopAccepting() {
    io_.stop();
    if (thread_.joinable()) thread_.join();
  }

  void Accept() {
    Lane& lane = lanes_[accepted_++ % lanes_.size()];
    acceptor_.async_accept(lane.io(), [this, &lane](error_code error, TcpStream stream) {
      if (error) {
        LogWarning("cannot accept an HTTP connection: {}", error.message());
        pause_.expires_after(kPauseAfterFailedAccept);
        pause_.async_wait([this](error_code /*never_cancelled*/) { Accept(); });
        return;
      }
      if (usage_.connections < max_connections_) {
        lane.Adopt(make_socket_(std::move(stream)));
      } else {
        TurnAway(stream);
      }
      Accept();
    });
  }

  // An empty send buffer takes the answer at once, and nobody waits for the client to read it.
  void TurnAway(TcpStream& stream) {
    const json::Response response =
        json::ErrorResponse(503, "ServiceUnavailable", "The router has too many connections");
    recorder_.Record(response, 0s);
    if (options_.tls.enabled()) return;  // It could not be told without a handshake.
    std::string head;
    head_writer_.Write(response, json::kContentType, "Connection: close\r\n",
                       std::chrono::system_clock::now(), head);
    error_code ignored;
    stream.write_some(asio::buffer(head + response.body), ignored);
  }

  Options options_;
  SocketMaker make_socket_;
  prometheus::Registry& registry_;
  size_t max_connections_;
  Usage usage_;
  std::deque<Lane> lanes_;
  asio::io_context io_{1};
  tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  size_t accepted_ = 0;
  Recorder recorder_;
  HeadWriter head_writer_;
  std::thread thread_;
};

absl::StatusOr<std::unique_ptr<Server>> Server::Bind(const Options& options,
                                                     prometheus::Registry& registry) {
  ASSIGN_OR_RETURN(SocketMaker make_socket, SocketMakerFor(options.tls));
  auto listener = std::make_unique<Listener>(options, std::move(make_socket), registry);
  RETURN_IF_ERROR(listener->Listen());
  return std::unique_ptr<Server>(new Server(std::move(listener)));
}

Server::Server(std::unique_ptr<Listener> listener) : listener_(std::move(listener)) {}
Server::~Server() = default;

const net::Address& Server::address() const { return listener_->address(); }
void Server::Serve(Router& router) { listener_->AddLane(router); }
void Server::Start() { listener_->Start(); }
void Server::Drain(Duration grace) { listener_->Drain(grace); }

}  // namespace roundel::router::http
