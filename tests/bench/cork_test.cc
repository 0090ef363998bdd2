#include "bench/cork.h"

#include <gtest/gtest.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <memory>
#include <thread>

#include "net/endpoint.h"
#include "net/listener.h"
#include "tests/net/await.h"

namespace roundel::bench {
namespace {

using net::Descriptor;
using net::Endpoint;
using net::Eventually;
using net::Listener;
using net::Lookup;

class CorkTest : public testing::Test {
 protected:
  // A new connection has sent nothing, and so has no acknowledgement to wait for.
  Descriptor Connect() {
    Endpoint endpoint = Resolve(listener_->address(), Lookup::kNumbersOnly)->front();
    Descriptor connection(socket(AF_INET, SOCK_STREAM, 0));
    EXPECT_EQ(connect(connection.get(), endpoint.get(), endpoint.size), 0);
    return connection;
  }

  static void SendByte(const Descriptor& connection) {
    char byte = 'x';
    iovec part{.iov_base = &byte, .iov_len = 1};
    const msghdr message{.msg_iov = &part, .msg_iovlen = 1};
    EXPECT_EQ(sendmsg(connection.get(), &message, 0), 1);
  }

  static int Unsent(const Descriptor& connection) {
    int bytes = -1;
    ioctl(connection.get(), SIOCOUTQNSD, &bytes);
    return bytes;
  }

  std::unique_ptr<Listener> listener_ = Listener::Bind({.host = "127.0.0.1"}).value();
};

TEST_F(CorkTest, HoldsWritesUntilItEnds) {
  // The kernel lets go by itself if this thread is held up, so one success is enough.
  EXPECT_TRUE(Eventually([&] {
    const Descriptor connection = Connect();
    bool held = false;
    {
      const Cork cork;
      SendByte(connection);
      SendByte(connection);
      held = Unsent(connection) == 2;
    }
    EXPECT_EQ(Unsent(connection), 0);
    return held;
  }));
}

TEST_F(CorkTest, HoldsNothingOfOtherThreadsOrAfterItsEnd) {
  const Descriptor other = Connect();
  const Descriptor later = Connect();
  {
    const Cork cork;
    std::thread([&] { SendByte(other); }).join();
    EXPECT_EQ(Unsent(other), 0);
  }
  SendByte(later);
  EXPECT_EQ(Unsent(later), 0);
}

TEST_F(CorkTest, LeavesNothingBehindOnAnyNumberOfSockets) {
  std::vector<Descriptor> connections;
  {
    const Cork cork;
    for (int i = 0; i < 100; ++i) SendByte(connections.emplace_back(Connect()));
  }
  for (const Descriptor& connection : connections) EXPECT_EQ(Unsent(connection), 0);
}

}  // namespace
}  // namespace roundel::bench
