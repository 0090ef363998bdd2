#pragma once

#include <vector>

#include "tests/sim/workload.h"

namespace roundel::sim {

// Transactions that delete the table's one item, the baton, and put it under another key. Every
// transactional read of all those keys must see it once, though most of what it reads is absent.
class Relay final : public Workload {
 public:
  explicit Relay(Cluster& cluster);

 private:
  Task<> Step() override;
  absl::Status Check() override;
  void NoteHolder(const router::TransactGetItemsResponse& seen);

  std::vector<Key> places_;
  // As last seen.
  size_t holder_ = 0;
};

}  // namespace roundel::sim
