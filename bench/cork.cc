#include "bench/cork.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/check.h"

// The linker's names for the C library's function and for its replacement.
ssize_t RealSendmsg(int socket, const msghdr* message, int flags) asm("__real_sendmsg");
ssize_t CorkedSendmsg(int socket, const msghdr* message, int flags) asm("__wrap_sendmsg");

namespace roundel::bench {
namespace {

// With many sockets, few have a second write to wait for.
constexpr size_t kMaxSockets = 64;

thread_local Cork* current_cork = nullptr;

}  // namespace

Cork::Cork() {
  CHECK(current_cork == nullptr, "a thread has one cork at a time");
  current_cork = this;
}

// Setting TCP_NODELAY sends what is pending. A socket may have been closed meanwhile, and its
// number given to another, but every connection has that option already.
Cork::~Cork() {
  current_cork = nullptr;
  const int on = 1;
  for (const int socket : sockets_) setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

bool Cork::Hold(int socket) {
  if (std::ranges::find(sockets_, socket) != sockets_.end()) return true;
  if (sockets_.size() == kMaxSockets) return false;
  sockets_.push_back(socket);
  return true;
}

}  // namespace roundel::bench

ssize_t CorkedSendmsg(int socket, const msghdr* message, int flags) {
  roundel::bench::Cork* const cork = roundel::bench::current_cork;
  if (cork != nullptr && cork->Hold(socket)) flags |= MSG_MORE;
  return RealSendmsg(socket, message, flags);
}
