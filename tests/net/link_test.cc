#include <gmock/gmock.h>

#include <mutex>

#include "base/status.h"
#include "net/certificates.h"
#include "net/loop_server.h"
#include "net/tcp_link.h"
#include "tests/net/await.h"

namespace roundel::net {
namespace {

using testing::ElementsAre;

// Notes what one end of a link is told.
class Recorder final : public LinkHandler {
 public:
  void OnFrame(const std::shared_ptr<Link>& link, std::string_view frame) override {
    const std::lock_guard lock(mu_);
    EXPECT_NE(link, closed_link_);
    link_ = link;
    frames_.emplace_back(frame);
    bytes_ += frame.size();
  }
  void OnClosed(const std::shared_ptr<Link>& link) override {
    const std::lock_guard lock(mu_);
    EXPECT_NE(link, closed_link_);
    closed_link_ = link;
    ++closes_;
  }

  std::vector<std::string> AwaitBytes(size_t bytes) {
    EXPECT_TRUE(Eventually([&] { return bytes_ >= bytes; }));
    const std::lock_guard lock(mu_);
    return frames_;
  }
  bool AwaitClose(int count = 1) {
    return Eventually([&] { return closes_ == count; });
  }
  int closes() const { return closes_; }
  std::shared_ptr<Link> link() {
    const std::lock_guard lock(mu_);
    return link_;
  }

 private:
  std::mutex mu_;
  std::shared_ptr<Link> link_;
  std::shared_ptr<Link> closed_link_;
  std::vector<std::string> frames_;
  std::atomic<size_t> bytes_ = 0;
  std::atomic<int> closes_ = 0;
};

// A connection that says what it is told to, and nothing else.
class Stranger final : private Watcher {
 public:
  Stranger(SocketLoop& loop, const Address& address, const Tls& tls) : loop_(loop) {
    Endpoint endpoint = Resolve(address, Lookup::kNumbersOnly)->front();
    Descriptor socket = endpoint.NewSocket();
    EXPECT_TRUE(connect(socket.get(), endpoint.get(), endpoint.size) == 0 || errno == EINPROGRESS);
    RunOn(loop, [&] {
      stream_ = std::make_unique<Stream>(loop, std::move(socket), TlsContext::Load(tls).value(),
                                         Stream::Role::kDialler, static_cast<Watcher&>(*this));
    });
  }
  ~Stranger() override {
    RunOn(loop_, [&] { stream_.reset(); });
  }

  void Say(const std::string& bytes, bool then_finish) {
    const auto said = [&] {
      const bool written = stream_->Write(bytes) == bytes.size();
      if (written && then_finish) stream_->FinishWriting();
      return written;
    };
    EXPECT_TRUE(Eventually([&] { return RunOn(loop_, said); }));
  }

 private:
  void OnReady(uint32_t /*events*/) override {}

  SocketLoop& loop_;
  std::unique_ptr<Stream> stream_;
};

Tls MemberOfNewCluster() {
  const Tls authority = MakeAuthority(std::chrono::days(1));
  Tls member = Issue(authority, {.subject = "member",
                                 .hosts = {kClusterName},
                                 .also_for_clients = true,
                                 .lifetime = std::chrono::days(1)});
  member.authority = authority.certificate;
  return member;
}

// The parameter says whether links use TLS.
class LinkTest : public testing::TestWithParam<bool> {
 protected:
  LinkTest() { loop_.Start(); }

  void Bind(const Address& address = {"127.0.0.1", 0}, size_t loops = 1) {
    server_ = LoopServer::Bind(address, loops, tls_).value();
    address_ = server_->address();
  }
  void Serve(const Address& address = {"127.0.0.1", 0}) {
    Bind(address);
    server_->Start({&acceptor_});
  }
  std::shared_ptr<Link> Dial() {
    return RunOn(loop_, [&] { return network_.Dial(address_.ToString(), dialler_); });
  }
  // A link that both ends have seen.
  std::shared_ptr<Link> Connect() {
    std::shared_ptr<Link> link = Dial();
    link->Send("!");
    acceptor_.AwaitBytes(++prefaces_);
    return link;
  }

  Recorder dialler_;
  Recorder acceptor_;
  size_t prefaces_ = 0;
  Address address_;
  Tls tls_ = GetParam() ? MemberOfNewCluster() : Tls();
  std::unique_ptr<LoopServer> server_;
  SocketLoop loop_;
  TcpNetwork network_{loop_, TlsContext::Load(tls_).value()};
};

INSTANTIATE_TEST_SUITE_P(PlainAndTls, LinkTest, testing::Bool());

TEST_P(LinkTest, CarriesFramesInOrderBothWays) {
  Serve({"localhost", 0});
  const std::shared_ptr<Link> link = Connect();
  std::string sent;
  for (int i = 0; i < 5000; ++i) {
    const std::string frame = std::to_string(i) + std::string(i % 300, '.') + ";";
    link->Send(frame);
    acceptor_.link()->Send(frame);
    sent += frame;
  }
  const auto joined = [](const std::vector<std::string>& frames) {
    std::string all;
    for (const std::string& frame : frames) {
      EXPECT_TRUE(frame == "!" || frame.ends_with(';')) << "a frame was split";
      all += frame;
    }
    return all;
  };
  EXPECT_TRUE(joined(acceptor_.AwaitBytes(1 + sent.size())) == "!" + sent);
  EXPECT_TRUE(joined(dialler_.AwaitBytes(sent.size())) == sent);
  EXPECT_TRUE(Eventually([&] { return link->queued_bytes() == 0; }));
}

TEST_P(LinkTest, JoinsTheFramesOfOneTurn) {
  Serve();
  const std::shared_ptr<Link> link = Connect();
  RunOn(loop_, [&] {
    for (const char* frame : {"a", "b", "c"}) link->Send(frame);
  });
  EXPECT_THAT(acceptor_.AwaitBytes(4), ElementsAre("!", "abc"));
}

TEST_P(LinkTest, JoinsNoMoreThanAFrameMayHold) {
  Serve();
  const std::shared_ptr<Link> link = Dial();
  RunOn(loop_, [&] {
    for (const size_t size : {kPortableFrameBytes - 1, 1UL, 1UL})
      link->Send(std::string(size, 'x'));
  });
  acceptor_.AwaitBytes(kPortableFrameBytes + 1);
  link->Send(std::string(kMaxFrameBytes, 'x'));
  std::vector<size_t> sizes;
  for (const auto& frame : acceptor_.AwaitBytes(kPortableFrameBytes + 1 + kMaxFrameBytes)) {
    sizes.push_back(frame.size());
  }
  EXPECT_THAT(sizes, ElementsAre(kPortableFrameBytes, 1, kMaxFrameBytes));
}

TEST_P(LinkTest, ClosesRatherThanSendAFrameThatIsTooLarge) {
  Serve();
  Connect()->Send(std::string(kMaxFrameBytes + 1, 'x'));
  EXPECT_TRUE(dialler_.AwaitClose());
}

TEST_P(LinkTest, EitherEndMayClose) {
  Serve();
  Connect()->Close();
  EXPECT_TRUE(dialler_.AwaitClose() && acceptor_.AwaitClose());

  const std::shared_ptr<Link> link = Connect();
  acceptor_.link()->Close();
  EXPECT_TRUE(dialler_.AwaitClose(2) && acceptor_.AwaitClose(2));
  link->Send("late");
  link->Close();
  EXPECT_EQ(link->queued_bytes(), 0);
}

TEST_P(LinkTest, ClosesWhileConnecting) {
  Serve();
  RunOn(loop_, [&] { network_.Dial(address_.ToString(), dialler_)->Close(); });
  EXPECT_TRUE(dialler_.AwaitClose());
}

TEST_P(LinkTest, ARefusedDialClosesAndDoesNotHoldBackTheNext) {
  Serve();
  server_.reset();
  for (int attempt = 1; attempt <= 5; ++attempt) {
    Dial()->Send("lost");
    EXPECT_TRUE(dialler_.AwaitClose(attempt));
  }
  Serve(address_);
  Connect();
  EXPECT_EQ(dialler_.closes(), 5);
}

TEST_P(LinkTest, WaitsForAServerThatIsBoundButNotStarted) {
  Bind();
  Dial()->Send("early");
  server_->Start({&acceptor_});
  EXPECT_THAT(acceptor_.AwaitBytes(5), ElementsAre("early"));
}

TEST_P(LinkTest, SpreadsLinksOverTheLoops) {
  Bind({"127.0.0.1", 0}, 2);
  Recorder other;
  server_->Start({&acceptor_, &other});
  for (int i = 0; i < 4; ++i) Dial()->Send("!");
  EXPECT_THAT(acceptor_.AwaitBytes(1), testing::Not(testing::IsEmpty()));
  EXPECT_THAT(other.AwaitBytes(1), testing::Not(testing::IsEmpty()));
  server_->Stop();
}

TEST_P(LinkTest, ClosesRatherThanQueueWithoutBoundForAReaderThatHasStopped) {
  Serve();
  const std::shared_ptr<Link> link = Connect();
  std::promise<void> resumed;
  server_->workers()[0].loop.Post([until = resumed.get_future()] { until.wait(); });
  size_t most_queued = 0;
  for (int i = 0; i < 1000 && dialler_.closes() == 0; ++i) {
    link->Send(std::string(1 << 20, 'x'));
    most_queued = std::max(most_queued, link->queued_bytes());
  }
  EXPECT_TRUE(dialler_.AwaitClose());
  EXPECT_EQ(most_queued, kMaxQueuedBytes);
  resumed.set_value();
}

TEST_P(LinkTest, StoppingAServerClosesItsLinksWithoutCallingItsHandler) {
  Serve();
  for (int i = 0; i < 3; ++i) Connect();
  server_.reset();
  EXPECT_TRUE(dialler_.AwaitClose(3));
  EXPECT_EQ(acceptor_.closes(), 0);
  acceptor_.link()->Send("after its loop has gone");
}

TEST_P(LinkTest, DestroyingANetworkClosesItsLinksWithoutCallingItsHandler) {
  Serve();
  std::weak_ptr<Link> freed;
  {
    SocketLoop loop;
    TcpNetwork network(loop, TlsContext::Load(tls_).value());
    freed = network.Dial(address_.ToString(), dialler_);
    freed.lock()->Send("!");
    loop.Start();
    acceptor_.AwaitBytes(1);
  }
  EXPECT_TRUE(acceptor_.AwaitClose());
  EXPECT_TRUE(freed.expired());
  EXPECT_EQ(dialler_.closes(), 0);
}

TEST_P(LinkTest, AServerThatNeverStartedStopsWithLinksUnderWay) {
  Bind();
  const std::weak_ptr<Link> own =
      server_->workers()[0].network.Dial(address_.ToString(), acceptor_);
  Dial()->Send("!");
  server_->Stop();
  EXPECT_TRUE(dialler_.AwaitClose());
  EXPECT_TRUE(own.expired());
}

TEST_P(LinkTest, ReachesAHostByNameAndClosesIfThereIsNoSuchAddress) {
  Serve();
  address_.host = "localhost";
  Connect();
  RunOn(loop_, [&] { network_.Dial("no port", dialler_); });
  EXPECT_TRUE(dialler_.AwaitClose());
}

TEST_P(LinkTest, DeliversWhatCameJustBeforeThePeerClosed) {
  Bind();
  Stranger peer(loop_, address_, tls_);
  server_->Start({&acceptor_});
  peer.Say(std::string(kPreface) + std::string("\4\0\0\0last", 8), /*then_finish=*/true);
  EXPECT_TRUE(acceptor_.AwaitClose());
  EXPECT_THAT(acceptor_.AwaitBytes(4), ElementsAre("last"));
}

TEST_P(LinkTest, ClosesOnAnotherProtocolOrTooLongAMessage) {
  Serve();
  int closes = 0;
  for (const std::string& bytes :
       {std::string("PRI * HTTP/2.0"), std::string(kPreface) + std::string("\1\0\0\2", 4)}) {
    Stranger peer(loop_, address_, tls_);
    peer.Say(bytes, /*then_finish=*/false);
    EXPECT_TRUE(acceptor_.AwaitClose(++closes));
  }
  EXPECT_EQ(acceptor_.link(), nullptr);
}

using SlowLinkTest = LinkTest;
INSTANTIATE_TEST_SUITE_P(Plain, SlowLinkTest, testing::Values(false));

TEST_P(SlowLinkTest, ASilentPeerIsCutOffAndAnIdleOneIsNot) {
  Serve();
  const std::shared_ptr<Link> idle = Connect();
  const Stranger silent(loop_, address_, tls_);
  EXPECT_TRUE(acceptor_.AwaitClose());
  idle->Send("still");
  EXPECT_THAT(acceptor_.AwaitBytes(6), ElementsAre("!", "still"));
  EXPECT_EQ(dialler_.closes(), 0);
}

TEST_P(LinkTest, CarriesNothingToOrFromAnotherCluster) {
  tls_ = MemberOfNewCluster();
  Serve();
  Dial()->Send("!");
  EXPECT_TRUE(dialler_.AwaitClose() && acceptor_.AwaitClose());
  EXPECT_EQ(acceptor_.link(), nullptr);
}

TEST_P(LinkTest, APortInUseIsOneLineAndNoNoise) {
  Serve();
  for (const char* host : {"127.0.0.1", "localhost"}) {
    const Address address{host, address_.port};
    testing::internal::CaptureStderr();
    const absl::Status status = LoopServer::Bind(address, 1).status();
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
    EXPECT_EQ(MessageOf(status),
              "cannot listen on " + address.ToString() +
                  ": the port is in use; stop the program that holds it, or choose another port");
  }
}

}  // namespace
}  // namespace roundel::net
