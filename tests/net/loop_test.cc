#include <gmock/gmock.h>
#include <grpcpp/alarm.h>
#include <sys/eventfd.h>

#include <array>
#include <atomic>
#include <optional>

#include "net/grpc_loop.h"
#include "tests/net/await.h"

namespace roundel::net {
namespace {

using testing::ElementsAre;

// An event that is ready as soon as it is raised.
class Event final : public Completion {
 public:
  Event(GrpcLoop& loop, std::function<void()> on_done)
      : loop_(loop), on_done_(std::move(on_done)) {}

  void Raise() { alarm_.Set(&loop_.queue(), gpr_inf_past(GPR_CLOCK_MONOTONIC), tag()); }
  void Done(bool /*ok*/) override { on_done_(); }
  void Discard() override { discarded = true; }

  bool discarded = false;

 private:
  GrpcLoop& loop_;
  std::function<void()> on_done_;
  grpc::Alarm alarm_;
};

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

template <typename>
class AnyLoop : public testing::Test {};
using Loops = testing::Types<SocketLoop, GrpcLoop>;
TYPED_TEST_SUITE(AnyLoop, Loops);

TYPED_TEST(AnyLoop, RunsTimersInOrderAndNeverEarly) {
  TypeParam loop;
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

TYPED_TEST(AnyLoop, RunsEachThreadsPostsInOrderAndMissesNoWakeUp) {
  TypeParam loop;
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

TYPED_TEST(AnyLoop, StopsWhileOthersPost) {
  for (int round = 0; round < 100; ++round) {
    TypeParam loop;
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

TYPED_TEST(AnyLoop, EachLoopHasItsOwnRandomNumbers) {
  EXPECT_NE(TypeParam().Random(), TypeParam().Random());
}

TYPED_TEST(AnyLoop, MissesNoSocketThatIsReadyAsItFallsAsleep) {
  TypeParam loop;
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

TYPED_TEST(AnyLoop, TellsNoWatcherThatAnotherHasDestroyed) {
  TypeParam loop;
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

TEST(GrpcLoop, RunsDeferredWorkAfterTheEventsThatAreReady) {
  GrpcLoop loop;
  std::vector<std::string> ran;
  std::promise<void> finished;
  Event first(loop, [&] { ran.emplace_back("first"); });
  Event second(loop, [&] { ran.emplace_back("second"); });
  loop.Defer([&] {
    loop.Defer([&] {
      ran.emplace_back("nested");
      finished.set_value();
    });
    ran.emplace_back("deferred");
  });
  first.Raise();
  second.Raise();
  loop.Start();
  finished.get_future().wait();
  loop.Drain();
  EXPECT_THAT(ran, ElementsAre("first", "second", "deferred", "nested"));
}

TEST(GrpcLoop, NoKindOfWorkStarvesAnother) {
  GrpcLoop loop;
  std::array<std::atomic<int>, 5> runs{};
  Bell bell(loop, [&] { ++runs[4], bell.Ring(); });
  bell.Ring();
  Event event(loop, [&] { ++runs[0], event.Raise(); });
  std::function<void()> post = [&] { ++runs[1], loop.Post(post); };
  std::function<void()> defer = [&] { ++runs[2], loop.Defer(defer); };
  std::function<void()> timer = [&] { ++runs[3], loop.After(0s, timer); };
  event.Raise();
  post();
  defer();
  timer();
  loop.Start();
  for (std::atomic<int>& count : runs) EXPECT_TRUE(Eventually([&] { return count > 100; }));
  loop.Drain();
}

TEST(GrpcLoop, DiscardsWhatIsLeftOnceStopped) {
  GrpcLoop loop;
  loop.Start();
  const auto held = std::make_shared<int>();
  RunOn(loop, [&] { loop.After(1h, [held] {}); });
  loop.Stop();
  loop.Post([held] { ADD_FAILURE(); });
  Event event(loop, [] { ADD_FAILURE(); });
  event.Raise();
  loop.Drain();
  EXPECT_TRUE(event.discarded);
  EXPECT_EQ(held.use_count(), 1);
}

}  // namespace
}  // namespace roundel::net
