#pragma once

#include <cstdint>

namespace roundel::raft {

// The defaults suit a tick of 50 ms. A budget of bytes always admits one entry, however large.
struct Options {
  int heartbeat_ticks = 2;
  // A follower campaigns after a random silence in this range. Until the minimum it helps nobody
  // else to; after the maximum, a leader that has not heard from a majority steps down.
  int min_election_ticks = 16;
  int max_election_ticks = 30;
  // After this long without an acknowledgement, a leader asks a follower what it has received.
  int probe_ticks = 4;
  // After this long without progress, a disk or a leader's commit index counts as stalled.
  int stall_ticks = 100;
  // The pause between two snapshots for one follower.
  int snapshot_pause_ticks = 20;

  uint64_t max_append_bytes = 256 << 10;
  // Sent to one follower and not yet acknowledged.
  uint64_t max_inflight_entries = 4096;
  uint64_t max_inflight_bytes = 4 << 20;
  // Committed entries in one Effects.
  uint64_t max_apply_bytes = 1 << 20;
  // Written entries that stay in memory until they are applied and every member has them.
  uint64_t max_cache_bytes = 1 << 20;
};

}  // namespace roundel::raft
