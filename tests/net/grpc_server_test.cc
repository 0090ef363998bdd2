#include <gmock/gmock.h>

#include <atomic>
#include <list>
#include <random>

#include "net/grpc/server.h"
#include "net/loop_server.h"
#include "tests/net/await.h"
#include "tests/net/http2_client.h"

namespace roundel::net {
namespace {

using testing::ElementsAre;
using Headers = Http2Client::Headers;

// HTTP/2's, until a client says otherwise.
constexpr size_t kFirstWindow = 65'535;
constexpr size_t kCallWindow = 1 << 20;
// Eight of them are more than a socket holds.
constexpr size_t kHugeBytes = 16 << 20;

class GrpcServerTest : public testing::Test {
 protected:
  ~GrpcServerTest() override { loops_->Stop(); }

  GrpcServerTest() {
    loops_->Start([this](size_t, Descriptor accepted) { server_.Adopt(std::move(accepted)); });
    client_.SendPreface();
  }

  Task<GrpcStatus> Serve(GrpcCall& call) {
    if (call.authorization() != "anonymous") call.MarkAuthenticated();
    if (call.path() == "/slow") call.AllowSlowReader();
    if (call.path() == "/hold") {
      Eventual<bool>& release = holds_.emplace_back();
      co_await release;
    }
    const bool stream = call.path() == "/stream" || call.path() == "/hold";
    while (true) {
      GrpcCall::Reading reading = stream ? call.Read() : call.ReadRequest();
      const std::optional<std::string> request = co_await reading;
      if (!request) co_return {call.read_status()};
      if (call.path() == "/fail") co_return {absl::NotFoundError(*request), call.authorization()};
      const bool huge = call.path() == "/huge";
      if (huge) ++huge_writes_;
      std::string response = Prefixed(huge ? std::string(kHugeBytes, 'x') : *request);
      const bool written = co_await call.Write(std::move(response));
      if (!written) ++failed_writes_;
      if (!stream) co_return {};
    }
  }

  auto OnLoop(auto work) { return RunOn(loops_->loop(0), work); }
  GrpcUsage Usage() {
    return OnLoop([&] { return server_.usage(); });
  }
  bool AllIsReturned() {
    return Eventually([&] { return Usage().calls + Usage().anonymous_calls == 0; }) &&
           Usage().unread_bytes == 0;
  }
  void Release() {
    OnLoop([&] {
      for (Eventual<bool>& hold : holds_) hold.Set(true);
      holds_.clear();
    });
  }
  void Sweep(int times) {
    OnLoop([&] {
      for (int i = 0; i < times; ++i) server_.Sweep();
    });
  }
  void Drain() {
    OnLoop([&] { server_.Drain([&] { drained_ = true; }); });
  }
  std::string StatusOf(int stream) { return client_.AwaitEnd(stream).headers["grpc-status"]; }

  std::unique_ptr<LoopServer> loops_ = LoopServer::Bind({"127.0.0.1", 0}, 1).value();
  std::list<Eventual<bool>> holds_;
  std::atomic<int> huge_writes_ = 0;
  std::atomic<int> failed_writes_ = 0;
  std::atomic<bool> drained_ = false;
  Budget memory_{64 << 20};
  Budget anonymous_memory_{4 << 20, &memory_};
  GrpcServer server_{loops_->loop(0), {}, memory_, anonymous_memory_, [this](GrpcCall& call) {
                       return Serve(call);
                     }};
  Http2Client client_{loops_->address()};
};

TEST_F(GrpcServerTest, AnswersACall) {
  const Http2Client::Heard& heard = client_.AwaitEnd(client_.Call("/echo", "hello"));
  EXPECT_EQ(heard.data, Prefixed("hello"));
  EXPECT_EQ(
      heard.headers,
      (Headers{{":status", "200"}, {"content-type", "application/grpc"}, {"grpc-status", "0"}}));
  EXPECT_TRUE(AllIsReturned());
}

TEST_F(GrpcServerTest, SendsAFailureWithItsMessageAndDetails) {
  const int stream = client_.Call("/fail", "no\r\nway", {{"authorization", "ab"}});
  EXPECT_EQ(client_.AwaitEnd(stream).headers, (Headers{{":status", "200"},
                                                       {"content-type", "application/grpc"},
                                                       {"grpc-status", "5"},
                                                       {"grpc-message", "no%0D%0Away"},
                                                       {"grpc-status-details-bin", "YWI"}}));
}

TEST_F(GrpcServerTest, RefusesBadHeadersAndGoesOn) {
  const auto answer = [&](const Headers& headers) {
    return client_.AwaitEnd(client_.Call("/echo", "", headers)).headers;
  };
  EXPECT_EQ(answer({{":method", "GET"}}), (Headers{{":status", "405"}}));
  EXPECT_EQ(answer({{"content-type", "text/plain"}}), (Headers{{":status", "415"}}));
  EXPECT_EQ(answer({{"grpc-timeout", "soon"}})["grpc-status"], "13");
  EXPECT_EQ(answer({{"big", std::string(GrpcCall::kMaxHeaderBytes, 'x')}})["grpc-status"], "8");
  EXPECT_EQ(answer({{"odd", " \x01\xff "}})["grpc-status"], "0");
  EXPECT_EQ(answer({{"content-type", "application/grpc+proto"}})["grpc-status"], "0");
  EXPECT_EQ(answer({{"grpc-encoding", "br"}})["grpc-accept-encoding"], "identity,deflate,gzip");
  EXPECT_TRUE(AllIsReturned());
}

TEST_F(GrpcServerTest, FailsACallThatEndsWithoutAWholeMessage) {
  const auto status = [&](const char* path, const std::string& bytes) {
    const int stream = client_.Open(path);
    client_.SendData(stream, bytes);
    client_.EndData(stream);
    return StatusOf(stream);
  };
  EXPECT_EQ(status("/echo", ""), "13");
  EXPECT_EQ(status("/echo", Prefixed("abc").substr(0, 7)), "13");
  EXPECT_EQ(status("/stream", ""), "0");
  EXPECT_EQ(status("/stream", Prefixed("abc") + '\0'), "13");
  EXPECT_TRUE(AllIsReturned());
}

TEST_F(GrpcServerTest, TellsAClientThatStillSendsToStop) {
  const int stream = client_.Open("/echo");
  client_.SendData(stream, '\0' + BigEndian(Deframer::kMaxMessageBytes + 1));
  EXPECT_EQ(StatusOf(stream), "8");
  ASSERT_TRUE(client_.Settle());
  EXPECT_EQ(client_.heard[stream].reset, NGHTTP2_NO_ERROR);
  EXPECT_TRUE(AllIsReturned());
}

TEST_F(GrpcServerTest, ReturnsNoWindowToACallThatIsNotRead) {
  const int held = client_.Open("/hold");
  const std::string message = Prefixed(std::string(1019, 'x'));
  std::string window;
  while (window.size() < kCallWindow) window += message;
  client_.SendData(held, window);
  EXPECT_EQ(StatusOf(client_.Call("/echo", "")), "0");
  EXPECT_EQ(client_.heard[held].window_returned, 0);
  EXPECT_EQ(Usage().unread_bytes, kCallWindow);

  client_.Widen(held, kCallWindow);
  Release();
  ASSERT_TRUE(client_.ReadUntil([&] { return client_.heard[held].data == window; }));
  ASSERT_TRUE(client_.Settle());
  EXPECT_GE(client_.heard[held].window_returned, kCallWindow / 2);
}

// HTTP/2 lets a server end the call or the whole connection, and releases of nghttp2 differ.
TEST_F(GrpcServerTest, EndsACallThatOverrunsItsWindow) {
  const int held = client_.Open("/hold");
  client_.SendData(held, std::string(kCallWindow + 1, '\0'));
  EXPECT_TRUE(client_.ReadUntil([&] {
    return client_.heard[held].reset == NGHTTP2_FLOW_CONTROL_ERROR || !client_.goaways.empty();
  }));
  Release();
  EXPECT_TRUE(AllIsReturned());
}

TEST_F(GrpcServerTest, BoundsWhatAllCallsLeaveUnreadButServesSmallOnes) {
  const std::string window(kCallWindow, '\0');
  for (size_t sent = 0; sent < memory_.limit() + 8 * kCallWindow; sent += kCallWindow) {
    client_.SendData(client_.Open("/hold"), window);
  }
  EXPECT_EQ(StatusOf(client_.Call("/echo", "small")), "0");
  EXPECT_LE(memory_.used(), memory_.limit());
  EXPECT_EQ(StatusOf(client_.Call("/echo", window.substr(5))), "8");
}

TEST_F(GrpcServerTest, AnonymousCallsCrowdOutOnlyEachOther) {
  const std::string large(kCallWindow - 5, 'x');
  EXPECT_EQ(StatusOf(client_.Call("/echo", "")), "0");
  Http2Client anonymous(loops_->address());
  anonymous.SendPreface();
  const Headers keyless = {{"authorization", "anonymous"}};
  for (size_t sent = 0; sent < memory_.limit(); sent += large.size()) {
    anonymous.SendData(anonymous.Open("/hold", keyless), large);
  }
  for (size_t i = 0; i < GrpcCall::kMaxAnonymousCalls; ++i) anonymous.Open("/hold", keyless);
  EXPECT_EQ(anonymous.AwaitEnd(anonymous.Open("/hold", keyless)).reset, NGHTTP2_REFUSED_STREAM);
  EXPECT_LE(memory_.used(), anonymous_memory_.limit());
  const int call = client_.Call("/echo", large);
  client_.Widen(call, large.size());
  EXPECT_EQ(client_.AwaitEnd(call).data, Prefixed(large));
}

TEST_F(GrpcServerTest, KeepsRoomForOthersWhenOneConnectionOpensTooManyCalls) {
  for (size_t i = 0; i < GrpcCall::kMaxCalls; ++i) client_.Open("/echo");
  EXPECT_EQ(client_.AwaitEnd(client_.Call("/echo", "")).reset, NGHTTP2_REFUSED_STREAM);
  Http2Client other(loops_->address());
  other.SendPreface();
  EXPECT_EQ(other.AwaitEnd(other.Call("/echo", "served")).data, Prefixed("served"));
}

TEST_F(GrpcServerTest, RefusesCallsBeyondTheBoundEvenIfTheOthersWereCancelled) {
  for (size_t i = 0; i < GrpcCall::kMaxCalls + GrpcCall::kSpareCalls; ++i) {
    client_.Cancel(client_.Open("/hold"));
  }
  EXPECT_EQ(client_.AwaitEnd(client_.Call("/echo", "")).reset, NGHTTP2_REFUSED_STREAM);
  Release();
  EXPECT_EQ(StatusOf(client_.Call("/echo", "")), "0");
  EXPECT_TRUE(AllIsReturned());
}

TEST_F(GrpcServerTest, AWriteWaitsForTheWindowAndFailsIfTheClientLeaves) {
  const std::string large(2 * kFirstWindow, 'x');
  const int read = client_.Call("/echo", large);
  ASSERT_TRUE(client_.Settle());
  EXPECT_EQ(client_.heard[read].data.size(), kFirstWindow);
  client_.Widen(read, large.size());
  EXPECT_EQ(client_.AwaitEnd(read).data, Prefixed(large));
  EXPECT_EQ(failed_writes_, 0);

  const int cancelled = client_.Call("/echo", large);
  ASSERT_TRUE(client_.Settle());
  client_.Cancel(cancelled);
  {
    Http2Client leaver(loops_->address());
    leaver.SendPreface();
    leaver.Call("/echo", large);
    ASSERT_TRUE(leaver.Settle());
  }
  EXPECT_TRUE(AllIsReturned());
  EXPECT_EQ(failed_writes_, 2);
}

TEST_F(GrpcServerTest, ANewCallTakesTurnsWithAnOlderOneThatHasMuchToSend) {
  const int older = client_.Call("/echo", std::string(8 * kFirstWindow, 'x'));
  ASSERT_TRUE(client_.Settle());
  const int newer = client_.Call("/echo", "small");
  ASSERT_TRUE(client_.Settle());
  client_.Widen(older, kFirstWindow);
  ASSERT_TRUE(client_.Settle());
  EXPECT_EQ(client_.heard[newer].data, Prefixed("small"));
}

TEST_F(GrpcServerTest, AnOlderCallTakesTurnsWithAFloodOfNewOnes) {
  const std::string large(3 * kFirstWindow, 'x');
  const int older = client_.Call("/echo", large);
  client_.Send(NGHTTP2_WINDOW_UPDATE, 0, older, BigEndian(large.size()));
  // Each window has room for fewer responses than wait for it.
  for (int i = 0; i < 30; ++i) client_.Call("/echo", std::string(4000, 'y'));
  for (int window = 0; window < 60; ++window) {
    for (int i = 0; i < 16; ++i) client_.Call("/echo", std::string(4091, 'y'));
    ASSERT_TRUE(client_.Settle());
    client_.Send(NGHTTP2_WINDOW_UPDATE, 0, 0, BigEndian(kFirstWindow));
  }
  ASSERT_TRUE(client_.Settle());
  EXPECT_EQ(client_.heard[older].data.size(), Prefixed(large).size());
}

TEST_F(GrpcServerTest, ACancelledCallEndsThoughItsSocketIsFull) {
  constexpr int kCalls = 8;
  for (int i = 0; i < kCalls; ++i) client_.Widen(client_.Call("/huge", ""), kHugeBytes);
  ASSERT_TRUE(Eventually([&] { return huge_writes_ == kCalls; }));
  for (int second = 0; second < 31; ++second) {
    client_.Send(NGHTTP2_WINDOW_UPDATE, 0, 0, BigEndian(1));  // Has the server write what fits.
    Sweep(1);
  }
  EXPECT_TRUE(AllIsReturned());
  EXPECT_EQ(failed_writes_, kCalls);
  EXPECT_EQ(StatusOf(client_.Call("/echo", "")), "0");
}

TEST_F(GrpcServerTest, CancelsCallsThatStallOrOutliveTheirDeadline) {
  const int mute = client_.Open("/echo");
  const int trickling = client_.Open("/echo");
  const int idle = client_.Open("/stream");
  const int late = client_.Open("/stream", {{"grpc-timeout", "1n"}});
  const int unread = client_.Call("/echo", std::string(kFirstWindow, 'x'));
  const int slow = client_.Call("/slow", std::string(kFirstWindow, 'x'));
  const auto cancelled_after = [&](int sweeps) {
    EXPECT_TRUE(client_.Settle());
    Sweep(sweeps);
    client_.SendData(trickling, std::string(1, '\0'));
    EXPECT_TRUE(client_.Settle());
    std::vector<int> streams;
    for (const int stream : {mute, trickling, idle, late, unread, slow}) {
      if (client_.heard[stream].reset == NGHTTP2_CANCEL) streams.push_back(stream);
    }
    return streams;
  };
  EXPECT_THAT(cancelled_after(30), ElementsAre(late));
  EXPECT_THAT(cancelled_after(1), ElementsAre(mute, late, unread));
  EXPECT_EQ(failed_writes_, 1);
}

TEST_F(GrpcServerTest, PingsASilentClientAndThenDropsIt) {
  const int call = client_.Open("/stream");
  ASSERT_TRUE(client_.Settle());
  Sweep(80);
  ASSERT_TRUE(client_.Settle());
  EXPECT_EQ(client_.pings, 1);
  Sweep(81);
  EXPECT_TRUE(client_.AwaitClose());
  EXPECT_THAT(client_.goaways, ElementsAre(call));
  EXPECT_TRUE(AllIsReturned());
}

TEST_F(GrpcServerTest, DrainsWithoutDroppingACallThatIsOnItsWay) {
  Http2Client anonymous(loops_->address());
  const int uploading = client_.Open("/echo");
  const int streaming = client_.Open("/stream");
  ASSERT_TRUE(anonymous.ReadUntil([&] { return !anonymous.heard.empty(); }) && client_.Settle());
  Drain();
  EXPECT_TRUE(anonymous.AwaitClose());
  ASSERT_TRUE(client_.ReadUntil([&] { return client_.pings + client_.goaways.size() > 0; }));
  EXPECT_EQ(client_.pings, 0);  // Its answer must show that the notice was read.
  const int on_its_way = client_.Call("/echo", "");
  EXPECT_EQ(StatusOf(on_its_way), "0");
  EXPECT_EQ(StatusOf(streaming), "14");
  ASSERT_TRUE(client_.ReadUntil([&] { return client_.goaways.size() == 2; }));
  EXPECT_THAT(client_.goaways, ElementsAre(INT32_MAX, on_its_way));

  client_.SendData(uploading, Prefixed("at last"));
  EXPECT_EQ(client_.AwaitEnd(uploading).data, Prefixed("at last"));
  EXPECT_TRUE(client_.AwaitClose());
  EXPECT_FALSE(drained_);  // The client may have yet to read.
  client_.Leave();
  EXPECT_TRUE(Eventually([&] { return drained_.load(); }));
}

TEST_F(GrpcServerTest, GoesOnAfterACallThatWasCancelledBeforeItsHeadersLeft) {
  const int open = client_.Open("/echo");
  client_.Cancel(open + 2);
  client_.Widen(open + 2, 5);
  client_.SendData(open, Prefixed("unharmed"));
  EXPECT_EQ(client_.AwaitEnd(open).data, Prefixed("unharmed"));
}

TEST_F(GrpcServerTest, ClosesOnAnotherProtocolAndOnABrokenOne) {
  Http2Client browser(loops_->address());
  browser.SendBytes("GET / HTTP/1.1\r\nHost: roundel\r\n\r\n");
  EXPECT_TRUE(browser.AwaitClose());
  client_.Open("/stream");
  client_.Send(NGHTTP2_DATA, 0, 0, "on no stream");
  EXPECT_TRUE(client_.AwaitClose());
  EXPECT_EQ(client_.goaways.size(), 1);
  EXPECT_TRUE(AllIsReturned());
}

TEST_F(GrpcServerTest, SurvivesFramesInAnyOrder) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const auto one_of = [&](auto... choices) {
      return std::array{choices...}[random() % sizeof...(choices)];
    };
    Http2Client client(loops_->address());
    client.SendPreface();
    std::vector<int> streams = {client.Open("/stream")};
    for (int step = 0; step < 60; ++step) {
      const int stream = streams[random() % streams.size()];
      const std::string bytes(one_of(0, 4, 5, 8, 900, 40'000), one_of('\0', '\0', '\1'));
      const unsigned action = random() % 100;
      if (action < 20) {
        streams.push_back(client.Open(one_of(+"/echo", +"/stream", +"/hold", +"/fail")));
      } else if (action < 60) {
        client.SendData(stream, action < 55 ? Prefixed(bytes) : bytes);
      } else if (action < 68) {
        client.Cancel(stream);
      } else if (action < 76) {
        client.Widen(stream, 30'000);
      } else if (action < 80) {
        client.EndData(stream);
        if (streams.size() > 1) std::erase(streams, stream);
      } else if (action < 85) {
        Release();
      } else if (action < 90) {
        Sweep(16);
      } else if (action < 98) {
        client.Settle();
      } else {
        client.Send(static_cast<char>(random() % 11), static_cast<char>(random()),
                    one_of(0, stream), bytes.substr(0, 900));
      }
    }
  }
  EXPECT_TRUE(Eventually([&] { return Release(), Usage().calls == 0; }));
  EXPECT_EQ(Usage().unread_bytes, 0);
  Http2Client last(loops_->address());
  last.SendPreface();
  EXPECT_EQ(last.AwaitEnd(last.Call("/echo", "alive")).data, Prefixed("alive"));
}

}  // namespace
}  // namespace roundel::net
