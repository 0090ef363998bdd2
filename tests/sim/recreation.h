#pragma once

#include "tests/sim/workload.h"

namespace roundel::sim {

// Counts to two in an item, then deletes its table and creates it again, each step through any
// router. An item that outlives its table, or a write to the one before, spoils the count.
class Recreation final : public Workload {
 public:
  explicit Recreation(Cluster& cluster) : Workload(cluster, Create("recreation")) {}

 private:
  Task<> Step() override;

  // Repeats the request until its outcome is certain.
  template <typename Request>
  Task<ResultOf<Request>> Insist(const Request& request);

  // The steps follow one another, so one client takes them at a time.
  bool busy_ = false;
};

}  // namespace roundel::sim
