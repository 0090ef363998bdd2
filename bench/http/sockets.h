// The connections under the generator's HTTP and gRPC calls. Private to this folder.
#pragma once

#include <absl/status/status.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/target.h"

namespace roundel::bench {

namespace asio = boost::asio;
using boost::system::error_code;

inline Instant TimeNow() { return std::chrono::steady_clock::now(); }

// A TCP connection, plain or in TLS. Closing `tcp` makes its operations fail.
struct Socket {
  explicit Socket(asio::io_context& io) : tcp(io.get_executor()) {}

  // Calls `use` with the stream that carries the requests.
  void Use(const auto& use) { tls ? use(*tls) : use(tcp); }

  asio::basic_stream_socket<asio::ip::tcp, asio::io_context::executor_type> tcp;
  std::optional<asio::ssl::stream<decltype(tcp)&>> tls;
};

// Connects sockets to a target's endpoints, and runs their handlers on the thread that waits.
class Dialler {
 public:
  // Looks the endpoints up. The `protocol` is the one to ask for in TLS, such as "h2".
  absl::Status Prepare(const Connection& connection, std::string_view protocol);

  // `socket` must last until `done` is called.
  void Dial(size_t endpoint, Socket& socket, std::function<void(error_code)> done);
  // Runs at least one handler, unless `until` comes first.
  void Wait(Instant until);

  asio::io_context& io() { return io_; }
  const std::string& address(size_t endpoint) const { return endpoints_[endpoint].address; }

 private:
  struct Endpoint {
    std::string address;
    std::string host;  // Without the port.
    asio::ip::tcp::resolver::results_type found;
  };

  absl::Status Trust(const std::string& authority, std::string_view protocol);

  asio::io_context io_{1};
  // Keeps io_ from stopping while no call is in flight.
  asio::executor_work_guard<asio::io_context::executor_type> busy_{io_.get_executor()};
  std::optional<asio::ssl::context> tls_;
  std::vector<Endpoint> endpoints_;
};

}  // namespace roundel::bench
