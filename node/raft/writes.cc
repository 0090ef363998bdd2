#include "node/raft/writes.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace roundel::raft {

void Writes::LogTruncated(LogIndex from) {
  if (from > written_) return;
  truncate_from_ = from;
  written_ = from - 1;
  Disown(written_);
}

void Writes::LogReplaced(LogIndex agreed, LogIndex last) {
  truncate_from_.reset();
  written_ = last;
  snapshot_write_ = next_write_;
  Disown(agreed);
}

void Writes::Disown(LogIndex index) {
  synced_ = std::min(synced_, index);
  for (Pending& pending : pending_) pending.last = std::min(pending.last, index);
}

void Writes::Flush(const HardState& hard_state, const Log& log, Effects& effects) {
  const LogIndex last = log.last().index;
  if (hard_state_write_ == next_write_) effects.hard_state = hard_state;
  effects.truncate_from = std::exchange(truncate_from_, std::nullopt);
  if (written_ < last) log.Copy(std::exchange(written_, last), last, effects.append);
  if (effects.hard_state || effects.truncate_from || !effects.append.empty() ||
      snapshot_write_ == next_write_) {
    effects.write = next_write_;
    pending_.push_back({next_write_, last});
    ++next_write_.value;
  }
}

void Writes::Synced(WriteId write) {
  CHECK(write < next_write_, "synced a write that was never asked for");
  for (; !pending_.empty() && pending_.front().write <= write; pending_.pop_front()) {
    synced_write_ = pending_.front().write;
    synced_ = pending_.front().last;
    waiting_ticks_ = 0;
  }
}

void Writes::Tick() {
  if (!pending_.empty()) ++waiting_ticks_;
}

}  // namespace roundel::raft
