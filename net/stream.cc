#include "net/stream.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <cerrno>
#include <utility>

#include "base/check.h"

namespace roundel::net {

Stream::Stream(SocketLoop& loop, Descriptor socket, const TlsContext& tls, Role role,
               Watcher& owner)
    : loop_(loop), socket_(std::move(socket)), tls_(nullptr, SSL_free), owner_(owner) {
  const int on = 1;
  setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (tls.enabled()) {
    tls_.reset(tls.NewConnection());
    CHECK(tls_ && SSL_set_fd(tls_.get(), socket_.get()) == 1, "OpenSSL has no memory");
    (role == Role::kDialler ? SSL_set_connect_state : SSL_set_accept_state)(tls_.get());
  }
  if (role == Role::kAcceptor) origin_ = Origin::Of(socket_.get(), tls_ != nullptr);
  loop_.Watch(socket_, *this);
}

Stream::~Stream() { loop_.Unwatch(socket_, *this); }

std::optional<size_t> Stream::Read(std::span<char> into) {
  size_t bytes = 0;
  if (readable_ && !ended_) bytes = tls_ ? ReadTls(into) : ReadPlain(into);
  if (ended_ && bytes == 0) return std::nullopt;
  return bytes;
}

std::optional<size_t> Stream::Write(std::string_view bytes) {
  if (ended_) return std::nullopt;
  size_t written = 0;
  if (tls_) {
    ERR_clear_error();
    NoteTlsOutcome(SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &written));
  } else {
    written = MovedPlain(send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
  }
  if (ended_) return std::nullopt;
  return written;
}

void Stream::FinishWriting() { shutdown(socket_.get(), SHUT_WR); }

void Stream::Abort() {
  ended_ = true;
  shutdown(socket_.get(), SHUT_RDWR);
}

void Stream::OnReady(uint32_t events) {
  hung_up_ |= (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
  // A handshake may have to write in order to read.
  readable_ |= (events & EPOLLIN) != 0 || hung_up_ || tls_;
  owner_.OnReady(events);
}

// A short read has emptied the socket, which spares the call that would say so. But the peer's
// hanging up is announced once, and has yet to be read.
size_t Stream::ReadPlain(std::span<char> into) {
  const size_t bytes = MovedPlain(recv(socket_.get(), into.data(), into.size(), 0));
  readable_ = bytes == into.size() || hung_up_ || ended_;
  return bytes;
}

size_t Stream::ReadTls(std::span<char> into) {
  ERR_clear_error();
  size_t total = 0;
  while (total < into.size()) {
    size_t bytes = 0;
    const int result = SSL_read_ex(tls_.get(), into.data() + total, into.size() - total, &bytes);
    total += bytes;
    if (result == 1) continue;
    NoteTlsOutcome(result);
    readable_ = ended_;
    break;
  }
  return total;
}

size_t Stream::MovedPlain(ssize_t result) {
  if (result > 0) return result;
  ended_ = result == 0 || errno != EAGAIN;
  return 0;
}

void Stream::NoteTlsOutcome(int result) {
  const int outcome = SSL_get_error(tls_.get(), result);
  ended_ = outcome != SSL_ERROR_NONE && outcome != SSL_ERROR_WANT_READ &&
           outcome != SSL_ERROR_WANT_WRITE;
  if (outcome != SSL_ERROR_SSL) return;
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  tls_failure_ = reason != nullptr ? reason : "unknown";
}

}  // namespace roundel::net
