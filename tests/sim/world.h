// Simulated time and processes. Everything runs in the caller's thread, from one seed.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <deque>
#include <map>
#include <queue>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "base/loop.h"

namespace roundel::sim {

// How often each thing happened.
using Tally = std::map<std::string, uint64_t>;

class World {
 public:
  explicit World(uint64_t seed, bool clocks_agree = false)
      : random_(seed), clocks_agree_(clocks_agree) {}

  Instant now() const { return now_; }
  // Whether wall clocks are within half a second of each other, and not weeks apart.
  bool clocks_agree() const { return clocks_agree_; }

  // The standard's distributions differ between libraries, and a seed must replay anywhere.
  uint64_t Random() { return random_(); }
  int Below(size_t bound) { return static_cast<int>(Random() % bound); }
  bool OneIn(size_t odds) { return Below(odds) == 0; }
  Duration Between(Duration least, Duration most) {
    return least + Duration(Random() % ((most - least).count() + 1));
  }

  // Work that is due at one time runs in the order in which it was given.
  void At(Instant time, Loop::Work work);
  void After(Duration delay, Loop::Work work) { At(now_ + delay, std::move(work)); }

  // These two are not for work that the world is running.
  void RunFor(Duration duration);
  // Asks `done` after each event. False if `limit` passes first.
  bool RunUntil(absl::FunctionRef<bool()> done, Duration limit = 60s);

  void Count(const std::string& what, uint64_t times = 1) { tally_[what] += times; }
  const Tally& tally() const { return tally_; }
  // Of the time of every event so far. Any difference between two runs soon shows in it.
  uint64_t digest() const { return digest_; }

 private:
  std::mt19937_64 random_;
  bool clocks_agree_;
  Instant now_{1000h};
  struct Event {
    Instant time;
    // Those of one time run in the order in which they were scheduled.
    uint64_t order;
    size_t slot;
    auto operator<=>(const Event&) const = default;
  };
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  uint64_t scheduled_ = 0;
  // By slot, so that the heap moves only small things.
  std::vector<Loop::Work> work_;
  std::vector<size_t> free_slots_;
  Tally tally_;
  uint64_t digest_ = 0;
};

// One life of a program on a host, with a clock of its own. It must last as long as the world runs.
class Process {
 public:
  Process(World& world, std::string host, size_t loops);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  const std::string& host() const { return host_; }
  size_t loop_count() const { return loops_.size(); }
  Loop& loop(size_t index = 0) { return loops_[index]; }
  // One serves as the bulk loop of them all.
  Loop& bulk_loop() { return bulk_loop_; }
  // How long work that is posted there waits.
  void set_bulk_delay(Duration least, Duration most) { bulk_loop_.set_post_delay(least, most); }

  bool alive() const { return alive_; }
  void Stop() { alive_ = false; }

  bool paused() const { return world_.now() < resumes_at_; }
  Instant resumes_at() const { return resumes_at_; }
  // As by SIGSTOP. It does nothing to a process that is paused already.
  void Pause(Duration duration);
  // As a virtual machine is: its clock stops too.
  void Suspend(Duration duration);
  // Sets the wall clock forwards or back, as far as the world's clocks may differ.
  void JumpClock();
  // Makes the wall clock wrong by this much, however closely the world's clocks agree.
  void SetClockError(Duration error) { wall_error_ = error; }

 private:
  class SimulatedLoop final : public Loop {
   public:
    explicit SimulatedLoop(Process& process) : process_(process) {}

    Instant Now() const override { return process_.Now(); }
    WallTime WallClock() const override;
    uint64_t Random() override { return process_.world_.Random(); }
    void Post(Work work) override {
      Enqueue(last_posted_, least_delay_, most_delay_, std::move(work));
    }
    void Defer(Work work) override { Enqueue(last_deferred_, 1us, 100us, std::move(work)); }
    void After(Duration delay, Work work) override { process_.At(Now() + delay, std::move(work)); }
    void set_post_delay(Duration least, Duration most) {
      least_delay_ = least;
      most_delay_ = most;
    }

   private:
    void Enqueue(Instant& last, Duration shortest_wait, Duration longest_wait, Work work);

    Process& process_;
    Duration least_delay_ = 1us;
    Duration most_delay_ = 20us;
    Instant last_posted_;
    Instant last_deferred_;
  };

  Instant Now() const { return world_.now() - clock_lag_; }
  // By the process's own clock.
  void At(Instant time, Loop::Work work);

  World& world_;
  std::string host_;
  std::deque<SimulatedLoop> loops_;
  SimulatedLoop bulk_loop_{*this};
  bool alive_ = true;
  Duration clock_lag_;
  Duration wall_jump_{};
  Duration wall_error_{};
  Instant resumes_at_;
  std::vector<std::pair<Instant, Loop::Work>> held_;
};

}  // namespace roundel::sim
