#include "node/partition/hybrid_clock.h"

#include <algorithm>

#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

// So few of a busy partition's entries need the ceiling's row, and a new leader is barely ahead.
constexpr cluster::Stamp kHeadroom = 10ms / 1us;

}  // namespace

void HybridClock::Begin(const Leadership& leadership) {
  last_ = ceiling_ = static_cast<cluster::Stamp>(
      store::DecodeNumber(leadership.Latest(store::HybridClockKey(replica_.id()))));
}

bool HybridClock::CatchUp() {
  const std::optional<WallTime> now = host_.clocks().HistoryTime(replica_.plan());
  if (now) last_ = std::max(last_, UnixMicros(*now));
  return now.has_value();
}

cluster::Stamp HybridClock::Next(store::Batch& changes) {
  Observe(last_ + 1, changes);
  return last_;
}

void HybridClock::Observe(cluster::Stamp stamp, store::Batch& changes) {
  last_ = std::max(last_, stamp);
  if (stamp <= ceiling_) return;
  ceiling_ = last_ + kHeadroom;
  changes.Put(store::HybridClockKey(replica_.id()), store::EncodeNumber(ceiling_));
}

}  // namespace roundel::node
