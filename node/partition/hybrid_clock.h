#pragma once

#include "cluster/recovery.h"
#include "node/replica/replica.h"

namespace roundel::node {

// Gives a partition's writes their places in its tables' histories. Its stamps follow the time of
// day, and rise strictly whatever the clocks do and whoever leads.
//
// The log holds a ceiling that no stamp has passed, from which the next leader goes on. The methods
// that take `changes` may raise that, so those changes must be proposed before any others.
class HybridClock {
 public:
  HybridClock(Host& host, const Replica& replica) : host_(host), replica_(replica) {}

  void Begin(const Leadership& leadership);
  // No stamp so far is later, and every stamp to come is.
  cluster::Stamp last() const { return last_; }

  // Moves on to the time of day. It fails while too few of the replicas' clocks are known.
  [[nodiscard]] bool CatchUp();
  cluster::Stamp Next(store::Batch& changes);
  // For a stamp that comes from elsewhere.
  void Observe(cluster::Stamp stamp, store::Batch& changes);

 private:
  Host& host_;
  const Replica& replica_;
  cluster::Stamp last_ = 0;
  cluster::Stamp ceiling_ = 0;
};

}  // namespace roundel::node
