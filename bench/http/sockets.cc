#include "bench/http/sockets.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/ssl/host_name_verification.hpp>
#include <utility>

#include "base/bytes.h"
#include "base/check.h"
#include "base/status.h"
#include "net/address.h"

namespace roundel::bench {

using asio::ip::tcp;

absl::Status Dialler::Prepare(const Connection& connection, std::string_view protocol) {
  const std::string& authority = connection.security.authority;
  if (!authority.empty()) RETURN_IF_ERROR(Trust(authority, protocol));
  for (const std::string& text : connection.endpoints) {
    ASSIGN_OR_RETURN(const net::Address address, net::ParseAddress(text));
    error_code error;
    const auto found = tcp::resolver(io_).resolve(address.host, std::to_string(address.port),
                                                  tcp::resolver::numeric_service, error);
    if (error) return Invalid("looking up {}: {}", text, error.message());
    endpoints_.push_back({.address = text, .host = address.host, .found = found});
  }
  return absl::OkStatus();
}

absl::Status Dialler::Trust(const std::string& authority, std::string_view protocol) {
  tls_.emplace(asio::ssl::context::tls_client).set_verify_mode(asio::ssl::verify_peer);
  std::string offer;
  AppendSized(offer, protocol);
  CHECK(SSL_CTX_set_alpn_protos(tls_->native_handle(),
                                reinterpret_cast<const uint8_t*>(offer.data()), offer.size()) == 0,
        "OpenSSL has no memory");
  error_code error;
  tls_->add_certificate_authority(asio::buffer(authority), error);
  return error ? Invalid("--ca: {}", error.message()) : absl::OkStatus();
}

void Dialler::Dial(size_t endpoint, Socket& socket, std::function<void(error_code)> done) {
  const Endpoint& to = endpoints_[endpoint];
  asio::async_connect(
      socket.tcp, to.found,
      [this, &to, &socket, done = std::move(done)](error_code error, const tcp::endpoint&) mutable {
        if (!error) socket.tcp.set_option(tcp::no_delay(true), error);
        if (error || !tls_) {
          done(error);
          return;
        }
        auto& stream = socket.tls.emplace(socket.tcp, *tls_);
        stream.set_verify_callback(asio::ssl::host_name_verification(to.host));
        // A proxy may choose a server by it. It is never an address.
        if (asio::ip::make_address(to.host, error); error) {
          SSL_set_tlsext_host_name(stream.native_handle(), to.host.c_str());
        }
        stream.async_handshake(asio::ssl::stream_base::client, std::move(done));
      });
}

void Dialler::Wait(Instant until) {
  if (io_.run_one_until(until) == 0) io_.poll();
}

}  // namespace roundel::bench
