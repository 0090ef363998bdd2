#include "tests/sim/world.h"

#include <algorithm>

namespace roundel::sim {

void World::At(Instant time, Loop::Work work) {
  if (free_slots_.empty()) {
    free_slots_.push_back(work_.size());
    work_.emplace_back();
  }
  work_[free_slots_.back()] = std::move(work);
  events_.push({std::max(time, now_), ++scheduled_, free_slots_.back()});
  free_slots_.pop_back();
}

void World::RunFor(Duration duration) {
  RunUntil([] { return false; }, duration);
}

bool World::RunUntil(absl::FunctionRef<bool()> done, Duration limit) {
  const Instant end = now_ + limit;
  while (!done()) {
    if (events_.empty() || events_.top().time > end) {
      now_ = end;
      return false;
    }
    now_ = events_.top().time;
    Loop::Work work = std::move(work_[free_slots_.emplace_back(events_.top().slot)]);
    events_.pop();
    digest_ = digest_ * 1099511628211 + now_.time_since_epoch().count();
    work();
  }
  return true;
}

Process::Process(World& world, std::string host, size_t loops)
    : world_(world), host_(std::move(host)), clock_lag_(world.Between(0h, 500h)) {
  while (loops_.size() < loops) loops_.emplace_back(*this);
  set_bulk_delay(1us, 2ms);
}

void Process::Pause(Duration duration) {
  if (paused()) return;
  resumes_at_ = world_.now() + duration;
  world_.At(resumes_at_, [this] {
    for (auto& [time, work] : std::exchange(held_, {})) At(time, std::move(work));
  });
}

void Process::Suspend(Duration duration) {
  if (!paused()) clock_lag_ += duration;
  Pause(duration);
}

void Process::JumpClock() { wall_jump_ = world_.Between(0h, 500h); }

void Process::At(Instant time, Loop::Work work) {
  world_.At(time + clock_lag_, [this, time, work = std::move(work)]() mutable {
    if (!alive_) return;
    if (paused()) {
      held_.emplace_back(time, std::move(work));
    } else if (Now() < time) {
      At(time, std::move(work));
    } else {
      work();
    }
  });
}

// When clocks agree, a suspension makes this one step, forwards or back.
WallTime Process::SimulatedLoop::WallClock() const {
  constexpr Duration kLongestSkew = 500ms;
  const World& world = process_.world_;
  const Duration lag = process_.clock_lag_ + process_.wall_jump_;
  const Instant now = world.now() - (world.clocks_agree() ? lag % kLongestSkew : lag);
  return WallTime(24h * 365 * 55) + now.time_since_epoch() + process_.wall_error_;
}

// The wait stands for the rest of a turn. It lets batches form, and loops overtake each other.
void Process::SimulatedLoop::Enqueue(Instant& last, Duration shortest_wait, Duration longest_wait,
                                     Work work) {
  // What a dead process held is destroyed in no fixed order, so that must draw no random number.
  if (!process_.alive_) return;
  last = std::max(last, Now() + process_.world_.Between(shortest_wait, longest_wait));
  process_.At(last, std::move(work));
}

}  // namespace roundel::sim
