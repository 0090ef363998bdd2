#include "net/listener.h"

#include <cerrno>
#include <optional>
#include <system_error>
#include <utility>

#include "base/log.h"
#include "base/status.h"
#include "net/endpoint.h"

namespace roundel::net {
namespace {

// A flood of connections leaves the loop time for its other work.
constexpr int kAcceptsPerTurn = 64;
constexpr Duration kPauseAfterFailedAccept = 1s;

// Fills in the port. If it fails, errno says why.
bool Listen(const Descriptor& socket, Endpoint& endpoint) {
  const int on = 1;
  return socket.valid() &&
         setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
         bind(socket.get(), endpoint.get(), endpoint.size) == 0 &&
         listen(socket.get(), SOMAXCONN) == 0 &&
         getsockname(socket.get(), endpoint.get(), &endpoint.size) == 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Bind(const Address& address) {
  absl::StatusOr<std::vector<Endpoint>> endpoints = Resolve(address, Lookup::kNamesToo);
  if (!endpoints.ok()) {
    return Invalid("{}; give a name or address of this machine", MessageOf(endpoints.status()));
  }
  std::unique_ptr<Listener> listener(new Listener(address));
  int error = 0;
  for (Endpoint& endpoint : *endpoints) {
    endpoint.set_port(listener->address_.port);
    Descriptor socket = endpoint.NewSocket();
    if (Listen(socket, endpoint)) {
      listener->address_.port = endpoint.port();
      listener->sockets_.push_back(std::move(socket));
    } else if (errno == EADDRINUSE) {
      return absl::FailedPreconditionError(
          "the port is in use; stop the program that holds it, or choose another port");
    } else {
      error = errno;  // A name may stand for an IPv6 address on a machine that has none.
    }
  }
  if (!listener->sockets_.empty()) return listener;
  return Invalid("{}; choose an address of this machine and a port above 1023",
                 std::generic_category().message(error));
}

void Listener::Start(SocketLoop& loop, absl::AnyInvocable<void(Descriptor)> on_accepted) {
  loop_ = &loop;
  resumption_due_ = false;
  on_accepted_ = std::move(on_accepted);
  for (const Descriptor& socket : sockets_) loop.Watch(socket, *this);
}

void Listener::Close() {
  for (const Descriptor& socket : sockets_) {
    if (loop_ != nullptr) loop_->Unwatch(socket, *this);
  }
  sockets_.clear();
}

void Listener::OnReady(uint32_t /*events*/) {
  if (!resumption_due_) AcceptAll();
}

void Listener::AcceptAll() {
  std::optional<Duration> pause;
  for (const Descriptor& socket : sockets_) {
    int accepts = 0;
    for (; accepts < kAcceptsPerTurn; ++accepts) {
      Descriptor accepted(accept4(socket.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (accepted.valid()) {
        on_accepted_(std::move(accepted));
      } else if (errno != ECONNABORTED) {
        break;
      }
    }
    if (accepts == kAcceptsPerTurn) {
      pause = pause.value_or(0s);
    } else if (errno != EAGAIN) {
      const std::string reason = std::generic_category().message(errno);
      LogWarning("cannot accept a connection on {}: {}", address_.ToString(), reason);
      pause = kPauseAfterFailedAccept;
    }
  }
  resumption_due_ = pause.has_value();
  if (pause) loop_->After(*pause, [this] { AcceptAll(); });
}

}  // namespace roundel::net
