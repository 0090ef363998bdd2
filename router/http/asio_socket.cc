#include "router/http/asio_socket.h"

#include <array>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>
#include <utility>

#include "base/status.h"

namespace roundel::router::http {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

template <typename Stream>
class AsioSocket : public Socket {
 public:
  template <typename... Arguments>
  explicit AsioSocket(TcpStream stream, Arguments&... arguments)
      : stream_(std::move(stream), arguments...) {
    stream_.lowest_layer().set_option(tcp::no_delay(true), ignored_);
  }

  Task<size_t> Read(std::span<char> into) override {
    Eventual<size_t> read;
    stream_.async_read_some(asio::buffer(into.data(), into.size()),
                            [&read](error_code /*error*/, size_t bytes) { read.Set(bytes); });
    co_return co_await read;
  }

  Task<bool> Write(std::string_view head, std::string_view body) override {
    Eventual<bool> written;
    const std::array buffers = {asio::const_buffer(head.data(), head.size()),
                                asio::const_buffer(body.data(), body.size())};
    asio::async_write(stream_, buffers,
                      [&written](error_code error, size_t /*bytes*/) { written.Set(!error); });
    co_return co_await written;
  }

  // Every response states its length, so TLS needs no farewell to show that it is whole.
  void FinishWriting() override {
    stream_.lowest_layer().shutdown(tcp::socket::shutdown_send, ignored_);
  }
  void Close() override { stream_.lowest_layer().close(ignored_); }

 protected:
  Stream& stream() { return stream_; }

 private:
  Stream stream_;
  error_code ignored_;  // A broken socket fails its next transfer too.
};

class TlsSocket final : public AsioSocket<asio::ssl::stream<TcpStream>> {
 public:
  using AsioSocket::AsioSocket;

  Task<size_t> Read(std::span<char> into) override {
    return std::exchange(greeted_, true) ? AsioSocket::Read(into) : GreetAndRead(into);
  }

 private:
  Task<size_t> GreetAndRead(std::span<char> into) {
    Eventual<bool> shaken;
    stream().async_handshake(asio::ssl::stream_base::server,
                             [&shaken](error_code error) { shaken.Set(!error); });
    const bool agreed = co_await shaken;
    if (!agreed) co_return 0;
    co_return co_await Read(into);
  }

  bool greeted_ = false;
};

}  // namespace

absl::StatusOr<SocketMaker> SocketMakerFor(const net::Tls& tls) try {
  if (!tls.enabled()) {
    return [](TcpStream tcp) { return std::make_unique<AsioSocket<TcpStream>>(std::move(tcp)); };
  }
  auto context = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  context->use_certificate_chain(asio::buffer(tls.certificate));
  context->use_private_key(asio::buffer(tls.key), asio::ssl::context::pem);
  return [context](TcpStream tcp) { return std::make_unique<TlsSocket>(std::move(tcp), *context); };
} catch (const boost::system::system_error& error) {
  return Invalid("cannot serve HTTPS with this certificate: {}", error.code().message());
}

}  // namespace roundel::router::http
