#pragma once

#include <array>
#include <map>
#include <string>

#include "tests/sim/workload.h"

namespace roundel::sim {

// Counts up items, while three copies of a trigger lease shards, read them and save checkpoints.
// Copies fall silent, and go on using leases that are over, as one that was paused would. Each
// count must be handled, and never before the one below it. A shard must not be leased while an
// earlier lease lasts, nor with an older checkpoint than was saved, and an earlier lease must then
// save nothing.
class Triggered final : public Workload {
 public:
  explicit Triggered(Cluster& cluster);

 private:
  struct Copy {
    v1::LeaseShardsRequest request;
    // By their ids.
    std::map<uint64_t, v1::Checkpoint> leases;
    bool busy = false;
  };
  // What the cluster has said of a shard.
  struct ShardFacts {
    uint64_t lease = 0;
    Instant leased_until = Instant::min();
    uint64_t saved = 0;
  };

  Task<> Step() override;
  absl::Status Check() override;

  Task<> MakeTrigger();
  void Restart(Copy& copy);
  void Release(Copy& copy, uint64_t lease);
  Task<> Renew(Copy& copy);
  Task<> Work(Copy& copy, uint64_t lease, int limit);
  // Renews, and takes a page of each shard. Says how many it then holds.
  Task<size_t> Sweep(Copy& copy);
  void Handle(const router::StreamRecord& record);

  uint64_t trigger_ = 0;
  std::array<Copy, 3> copies_;
  std::map<std::string, ShardFacts> shards_;
  // The highest count handled, by the item's number.
  std::map<int64_t, int64_t> handled_;
};

}  // namespace roundel::sim
