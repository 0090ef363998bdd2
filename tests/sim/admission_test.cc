// Admission by itself, on a simulated loop.
#include "base/admission.h"

#include <gmock/gmock.h>

#include "base/task.h"
#include "node/replica/pacer.h"
#include "tests/sim/world.h"

namespace roundel::sim {
namespace {

constexpr size_t kMiB = 1 << 20;
constexpr FlowId kNoisy{.table = 1};
constexpr FlowId kQuiet{.table = 2};

// A server that takes its admitted requests one after another.
class AdmissionTest : public testing::Test {
 protected:
  struct Client {
    FlowId flow = kNoisy;
    size_t bytes = 0;
    bool writes = false;
    size_t memory = 0;
    Duration work = 1ms;
    // As over HTTP, it does not say so.
    Duration leaves_after = 1h;
    // Of its ten seconds, in its stream.
    Duration waited{};
    bool holds_back = false;
  };
  struct Counts {
    int in_time = 0;
    int late = 0;
    int refused = 0;
    int running = 0;
    int most_running = 0;
  };

  void Send(const Client& client) { tasks.Spawn(Call(client)); }

  Task<> Call(Client client) {
    std::atomic<bool>& abandoned = flags.emplace_back();
    loop.After(client.leaves_after, [&abandoned] { abandoned = true; });
    Admission::Ticket ticket(admission, {.flow = client.flow,
                                         .bytes = client.bytes,
                                         .writes = client.writes,
                                         .memory = client.memory,
                                         .deadline = loop.Now() + 10s - client.waited,
                                         .waited = client.waited,
                                         .holds_back_sender = client.holds_back,
                                         .abandoned = &abandoned});
    Counts& own = counts[client.flow.table];
    const bool admitted = co_await ticket;
    if (!admitted) {
      ++own.refused;
      co_return;
    }
    own.most_running = std::max(own.most_running, ++own.running);
    most_memory = std::max(most_memory, memory.used());
    // One that is stuck takes none of the server's time.
    const bool stuck = client.work > 1s;
    if (!stuck) busy_until = std::max(busy_until, loop.Now()) + client.work;
    const Duration wait = stuck ? client.work : busy_until - loop.Now();
    co_await Sleep(loop, wait);
    --own.running;
    ++(abandoned ? own.late : own.in_time);
  }

  World world{1};
  Process process{world, "router", 1};
  Loop& loop = process.loop();
  Budget memory{64 * kMiB};
  Admission admission{loop, memory, 256 * kMiB};
  std::deque<std::atomic<bool>> flags;
  std::map<uint64_t, Counts> counts;
  Counts& noisy = counts[kNoisy.table];
  Counts& quiet = counts[kQuiet.table];
  size_t most_memory = 0;
  Instant busy_until = Instant::min();
  TaskScope tasks;
};

TEST_F(AdmissionTest, ABurstWaitsAndIsServedWhole) {
  for (int i = 0; i < 200; ++i) Send({.bytes = kMiB, .work = 10ms});
  world.RunFor(5s);
  EXPECT_EQ(noisy.in_time, 200);
  EXPECT_EQ(noisy.most_running, Admission::kWindowBytes / kMiB);
  EXPECT_EQ(admission.waiting(), 0);
}

TEST_F(AdmissionTest, AtTenTimesThePeakNearlyAllOfItIsAnsweredInTime) {
  for (const auto& [bytes, work] : {std::pair(0UL, 1ms), {400'000, 10ms}}) {
    noisy = {};
    const int peak = static_cast<int>(20s / work);
    for (int i = 0; i < 10 * peak; ++i, world.RunFor(Duration(work) / 10)) {
      Send({.bytes = bytes, .work = work, .leaves_after = 1s});
    }
    EXPECT_GT(noisy.in_time, 0.9 * peak);
    world.RunFor(1min);
  }
}

TEST_F(AdmissionTest, AWindowThatTakesLongerThanClientsWaitShrinksAndLaterGrowsBack) {
  const auto overload = [this](Duration length) {
    noisy.in_time = 0;
    for (int i = 0; i < length / 1ms; ++i, world.RunFor(1ms)) {
      Send({.work = 5ms, .leaves_after = 1s});
    }
  };
  overload(15s);
  overload(10s);
  EXPECT_GT(noisy.in_time, 0.9 * (10s / 5ms));

  world.RunFor(10s);
  noisy = {};
  for (int burst = 0; burst < 4; ++burst, world.RunFor(1s)) {
    for (int i = 0; i < 3000; ++i) Send({.work = 100us});
  }
  EXPECT_EQ(noisy.most_running, Admission::kWindowRequests);
}

TEST_F(AdmissionTest, OverloadSparesARequestThatHoldsBackItsSender) {
  constexpr FlowId kShared{.table = 3};
  Counts& shared = counts[kShared.table];
  const auto overload = [&](Duration length) {
    for (int i = 0; i < length / 1ms; ++i, world.RunFor(1ms)) {
      Send({.flow = kShared, .bytes = 4 * kMiB, .work = 200ms, .leaves_after = 1ms});
    }
  };
  overload(1s);
  Send({.flow = kShared, .bytes = 4 * kMiB, .holds_back = true});
  overload(1s);
  EXPECT_GT(shared.refused, 1900);
  EXPECT_EQ(shared.in_time, 1);
}

TEST_F(AdmissionTest, AFlowThatHoldsMuchMemoryLeavesSomeForOthers) {
  for (int i = 0; i < 100; ++i) Send({.memory = kMiB, .work = 4s});
  world.RunFor(100ms);
  Send({.flow = kQuiet, .memory = 16 * kMiB, .leaves_after = 25ms});
  world.RunFor(25ms);
  EXPECT_EQ(quiet.in_time, 1);
}

TEST_F(AdmissionTest, AStreamsQueueIsCutShortOnceItHasCostARequestHalfOfItsTime) {
  const auto served = [this](const Client& client) {
    Counts& own = counts[client.flow.table] = {};
    Send(client);
    world.RunFor(10ms);
    EXPECT_EQ(own.in_time + own.refused, 1);
    return own.in_time == 1;
  };
  EXPECT_TRUE(served({.waited = 4s}));
  EXPECT_FALSE(served({.waited = 5s}));
  EXPECT_FALSE(served({.waited = 100ms}));
  EXPECT_TRUE(served({.waited = 99ms}));
  EXPECT_TRUE(served({.flow = kQuiet, .waited = 4s}));
  world.RunFor(5s);
  EXPECT_TRUE(served({.waited = 4s}));
}

TEST_F(AdmissionTest, AnotherTableNeitherWaitsNorFindsMuchBeforeIt) {
  for (int i = 0; i < 100; ++i, world.RunFor(10ms)) {
    Send({.flow = kQuiet, .leaves_after = 25ms});
    for (int j = 0; j < 5; ++j) Send({.bytes = 400'000, .work = 10ms});
  }
  world.RunFor(25ms);
  EXPECT_EQ(quiet.in_time, 100);
  EXPECT_EQ(noisy.most_running, 2);
}

TEST_F(AdmissionTest, LargeWritesRunHalfOfTheTimeWhileAnotherTableIsInUse) {
  for (int i = 0; i < 100; ++i, world.RunFor(10ms)) {
    admission.NoteUse(kQuiet, loop.Now());
    for (int j = 0; j < 2; ++j) Send({.bytes = 400'000, .writes = true, .work = 10ms});
  }
  EXPECT_EQ(noisy.most_running, 1);
  EXPECT_NEAR(noisy.in_time, 50, 3);
}

TEST(Pacer, ShrinksOnlyWhileUsersFindTheLoopLate) {
  node::Pacer pacer;
  const Instant now = Instant() + 1h;
  for (int i = 0; i < 10; ++i) pacer.NoteLateness(5ms, now);
  EXPECT_EQ(pacer.share(), 1);
  pacer.NoteUser(now);
  for (int i = 0; i < 10; ++i) pacer.NoteLateness(5ms, now);
  EXPECT_EQ(pacer.share(), node::Pacer::kLeastShare);
  for (int i = 0; i < 2000; ++i) pacer.NoteLateness(0ms, now);
  EXPECT_EQ(pacer.share(), 1);
}

TEST_F(AdmissionTest, AKeyGainsLittleByUsingManyTables) {
  for (uint64_t table = 10; table < 20; ++table) {
    for (int i = 0; i < 1000; ++i) Send({.flow = {.key = 1, .table = table}});
  }
  int running = 0;
  for (const auto& [table, count] : counts) running += count.running;
  EXPECT_LT(running, 3 * Admission::kWindowRequests);
  Send({.flow = kQuiet});
  EXPECT_EQ(quiet.running, 1);
}

TEST_F(AdmissionTest, MemoryIsOverdrawnByOneRequestAtMostAndSmallOnesGoOn) {
  for (int i = 0; i < 64; ++i) Send({.memory = 48 * kMiB, .work = 10ms});
  Send({.flow = kQuiet, .memory = kMiB});
  EXPECT_EQ(quiet.running, 1);
  world.RunFor(5s);
  EXPECT_EQ(noisy.in_time, 64);
  EXPECT_LE(most_memory, 97 * kMiB);
  EXPECT_EQ(memory.used(), 0);
}

TEST_F(AdmissionTest, WorkWhoseClientHasGoneIsDropped) {
  for (int i = 0; i < 100; ++i) Send({.bytes = 8 * kMiB / 4, .work = 100ms, .leaves_after = 50ms});
  world.RunFor(5s);
  EXPECT_EQ(noisy.late, 4);
  EXPECT_EQ(noisy.refused, 96);
}

TEST_F(AdmissionTest, RequestsThatAreStuckLeaveTheWindow) {
  for (int i = 0; i < 100; ++i, world.RunFor(5ms)) Send({});
  for (size_t i = 0; i < Admission::kWindowRequests; ++i) Send({.work = 9s});
  Send({.leaves_after = 500ms});
  world.RunFor(1s);
  EXPECT_EQ(noisy.in_time, 101);
}

}  // namespace
}  // namespace roundel::sim
