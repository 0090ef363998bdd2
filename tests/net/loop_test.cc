#include <gmock/gmock.h>
#include <sys/eventfd.h>

#include <array>
#include <atomic>
#include <optional>

#include "net/socket_loop.h"
#include "tests/net/await.h"

namespace roundel::net {
namespace {

using testing::ElementsAre;

// Stands in for a socket.
class Bell final : public Watcher {
 public:
  Bell(SocketLoop& loop, std::function<void()> on_rung)
      : loop_(loop), on_rung_(std::move(on_rung)) {
    loop.Watch(socket_, *this);
  }
  ~Bell() override { loop_.Unwatch(socket_, *this); }

  void Ring() { eventfd_write(socket_.get(), 1); }
  void OnReady(uint32_t events) override {
    if ((events & EPOLLIN) != 0) on_rung_();
  }

 private:
  SocketLoop& loop_;
  std::function<void()> on_rung_;
  Descriptor socket_{eventfd(0, 0)};
};

TEST(SocketLoop, RunsTimersInOrderAndNeverEarly) {
  SocketLoop loop;
  std::vector<int> ran;
  std::promise<Instant> last;
  const Instant start = loop.Now();
  loop.After(0ms, [&] { ran.push_back(0); });
  for (int i = 1; i <= 3; ++i) loop.After(2ms, [&, i] { ran.push_back(i); });
  loop.After(1h, [&] { ran.push_back(100); });
  loop.After(-1h, [&] { ran.push_back(-1); });
  loop.After(20ms, [&] { last.set_value(loop.Now()); });
  loop.Start();
  EXPECT_GE(last.get_future().get(), start + 20ms);
  loop.Stop();
  EXPECT_THAT(ran, ElementsAre(-1, 0, 1, 2, 3));
}

TEST(SocketLoop, ItsClockIsFreshForEachPieceOfWorkAndMovesInALongOne) {
  SocketLoop loop;
  std::promise<void> done;
  Instant seen;
  for (int i = 0; i < 100; ++i) {
    loop.Post([&] {
      EXPECT_GE(loop.Now(), seen);
      seen = std::chrono::steady_clock::now();
    });
  }
  loop.Post([&] {
    const Instant began = loop.Now();
    std::this_thread::sleep_for(30ms);
    EXPECT_GE(loop.Now(), began + 30ms);
    done.set_value();
  });
  loop.Start();
  done.get_future().wait();
  loop.Stop();
}

TEST(SocketLoop, RunsEachThreadsPostsInOrderAndMissesNoWakeUp) {
  SocketLoop loop;
  loop.Start();
  constexpr int kPosts = 5000;
  std::array<int, 3> counts{};
  std::vector<std::jthread> posters;
  posters.reserve(counts.size());
  for (int& count : counts) {
    posters.emplace_back([&] {
      for (int i = 0; i < kPosts; ++i) {
        loop.Post([&count, i] { EXPECT_EQ(count++, i); });
        if (i % 10 == 9) RunOn(loop, [] {});
      }
    });
  }
  posters.clear();
  EXPECT_THAT(counts, testing::Each(kPosts));
}

TEST(SocketLoop, StopsWhileOthersPost) {
  for (int round = 0; round < 100; ++round) {
    SocketLoop loop;
    std::atomic<int> runs = 0;
    loop.Start();
    const std::jthread poster([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        loop.Post([&] { ++runs; });
        std::this_thread::yield();
      }
    });
    RunOn(loop, [] {});
    loop.Stop();
    const int runs_when_stopped = runs;
    loop.DropWork();
    EXPECT_EQ(runs, runs_when_stopped);
  }
}

TEST(SocketLoop, EachLoopHasItsOwnRandomNumbers) {
  EXPECT_NE(SocketLoop().Random(), SocketLoop().Random());
}

TEST(SocketLoop, MissesNoSocketThatIsReadyAsItFallsAsleep) {
  SocketLoop loop;
  std::atomic<int> heard = 0;
  Bell bell(loop, [&] { ++heard; });
  loop.Start();
  for (int i = 0; i < 2000; ++i) {
    bell.Ring();
    while (heard == i) std::this_thread::yield();
  }
  loop.Stop();
  EXPECT_EQ(heard, 2000);
}

TEST(SocketLoop, TellsNoWatcherThatAnotherHasDestroyed) {
  SocketLoop loop;
  std::array<std::optional<Bell>, 2> bells;
  std::atomic<int> heard = 0;
  for (const int own : {0, 1}) {
    bells[own].emplace(loop, [&, own] { bells[1 - own].reset(), ++heard; }).Ring();
  }
  loop.Start();
  EXPECT_TRUE(Eventually([&] { return heard > 0; }));
  loop.Stop();
  EXPECT_EQ(heard, 1);
}

TEST(SocketLoop, RunsDeferredWorkAfterTheEventsThatAreReady) {
  SocketLoop loop;
  std::vector<std::string> ran;
  std::promise<void> finished;
  Bell first(loop, [&] { ran.emplace_back("first"); });
  Bell second(loop, [&] { ran.emplace_back("second"); });
  loop.Defer([&] {
    loop.Defer([&] {
      ran.emplace_back("nested");
      finished.set_value();
    });
    ran.emplace_back("deferred");
  });
  first.Ring();
  second.Ring();
  loop.Start();
  finished.get_future().wait();
  loop.DropWork();
  EXPECT_THAT(ran, ElementsAre("first", "second", "deferred", "nested"));
}

TEST(SocketLoop, NoKindOfWorkStarvesAnother) {
  SocketLoop loop;
  std::array<std::atomic<int>, 4> runs{};
  Bell bell(loop, [&] { ++runs[0], bell.Ring(); });
  bell.Ring();
  std::function<void()> post = [&] { ++runs[1], loop.Post(post); };
  std::function<void()> defer = [&] { ++runs[2], loop.Defer(defer); };
  std::function<void()> timer = [&] { ++runs[3], loop.After(0s, timer); };
  post();
  defer();
  timer();
  loop.Start();
  for (std::atomic<int>& count : runs) EXPECT_TRUE(Eventually([&] { return count > 100; }));
  loop.DropWork();
}

TEST(SocketLoop, DiscardsWhatIsLeftOnceStopped) {
  SocketLoop loop;
  loop.Start();
  const auto held = std::make_shared<int>();
  RunOn(loop, [&] { loop.After(1h, [held] {}); });
  loop.Stop();
  loop.Post([held] { ADD_FAILURE(); });
  loop.DropWork();
  EXPECT_EQ(held.use_count(), 1);
}

}  // namespace
}  // namespace roundel::net
