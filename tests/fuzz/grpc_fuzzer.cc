// The input is what a client sends after HTTP/2's preface. Its length chooses what befalls the
// server halfway through.
#include <sys/socket.h>

#include <array>
#include <future>
#include <optional>
#include <string>

#include "base/check.h"
#include "net/grpc/server.h"
#include "tests/fuzz/fuzz.h"
#include "tests/net/await.h"

namespace roundel {
namespace {

// With a frame of settings that is empty.
constexpr std::string_view kPreface("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0", 33);

Task<net::GrpcStatus> Echo(net::GrpcCall& call) {
  const bool stream = call.path() == "/stream";
  // NOLINTNEXTLINE(bugprone-infinite-loop): it ends when a read yields nothing.
  do {
    net::GrpcCall::Reading reading = stream ? call.Read() : call.ReadRequest();
    const std::optional<std::string> request = co_await reading;
    if (!request) co_return {call.read_status(), call.authorization()};
    co_await call.Write("echo " + *request);
  } while (stream);
  co_return {};
}

}  // namespace

void Fuzz(std::string_view input) {
  std::array<int, 2> ends{};
  CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "no sockets");
  const net::Descriptor client(ends[0]);
  net::SocketLoop loop;
  Budget memory(1 << 20);
  net::GrpcServer server(loop, {}, memory, memory, Echo);
  loop.Start();
  net::RunOn(loop, [&] { server.Adopt(net::Descriptor(ends[1])); });
  // The turn of the loop that follows a send reads it, and the one after has answered.
  const auto say = [&](std::string_view bytes) {
    send(client.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    for (int turn = 0; turn < 2; ++turn) net::RunOn(loop, [] {});
  };

  std::promise<void> left;
  const auto drain = [&] { server.Drain([&] { left.set_value(); }); };
  const bool drains_early = input.size() % 3 == 1;
  const size_t sweeps = input.size() % 3 == 2 ? input.size() % 90 : 0;
  say(kPreface);
  say(input.substr(0, input.size() / 2));
  net::RunOn(loop, [&] {
    if (drains_early) drain();
    for (size_t i = 0; i < sweeps; ++i) server.Sweep();
  });
  say(input.substr(input.size() / 2));
  shutdown(client.get(), SHUT_RDWR);
  if (!drains_early) net::RunOn(loop, drain);
  left.get_future().wait();
  loop.Stop();
  CHECK(
      server.usage().anonymous_calls == 0 && memory.used() == 0 && server.usage().unread_bytes == 0,
      "the server holds something for a client that has left");
}

}  // namespace roundel
