#include "router/http/socket.h"

#include <string>
#include <utility>

namespace roundel::router::http {
namespace {

// So much of a body is copied in order to leave with its head.
constexpr size_t kJoinedBodyBytes = 16 << 10;

}  // namespace

Task<size_t> Socket::Read(std::span<char> into) {
  if (stream_.readable()) co_await Yield();
  Change change{.socket = *this};
  while (true) {
    const std::optional<size_t> bytes = stream_.Read(into);
    if (bytes != 0) co_return bytes.value_or(0);
    co_await change;
  }
}

Task<bool> Socket::Write(std::string_view head, std::string_view body) {
  std::string joined;
  joined.reserve(head.size() + std::min(body.size(), kJoinedBodyBytes));
  joined.append(head).append(body.substr(0, kJoinedBodyBytes));
  body.remove_prefix(joined.size() - head.size());
  Change change{.socket = *this};
  for (std::string_view left = joined; !left.empty();) {
    const std::optional<size_t> bytes = stream_.Write(left);
    if (!bytes) co_return false;
    left.remove_prefix(*bytes);
    if (left.empty()) left = std::exchange(body, {});
    if (bytes == 0) co_await change;
  }
  co_return true;
}

void Socket::OnReady(uint32_t events) {
  if ((events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0) hung_up_ = true;
  if (waiter_) std::exchange(waiter_, {}).resume();
}

}  // namespace roundel::router::http
