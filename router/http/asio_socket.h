// Sockets on Boost.Asio. Only the server should include this, as it is slow to compile.
#pragma once

#include <absl/status/statusor.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <functional>
#include <memory>

#include "net/tls.h"
#include "router/http/socket.h"

namespace roundel::router::http {

// Naming the executor spares every operation a type-erased copy of it.
using TcpStream =
    boost::asio::basic_stream_socket<boost::asio::ip::tcp, boost::asio::io_context::executor_type>;

// Any thread may call it. A TLS socket shakes hands in its first Read.
using SocketMaker = std::function<std::unique_ptr<Socket>(TcpStream)>;

absl::StatusOr<SocketMaker> SocketMakerFor(const net::Tls& tls);

}  // namespace roundel::router::http
