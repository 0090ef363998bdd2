#pragma once

#include <map>

#include "cluster/layout.h"

namespace roundel::node {

// The partitions' sizes and loads, as the catalog's leader has heard of them. Splits and moves are
// dear, so a load counts only once it has lasted.
class LoadTracker {
 public:
  void Hear(const wire::PartitionLoad& load);
  // Once a second. Says whether Loads may have changed.
  bool Advance();

  cluster::Loads Loads() const;
  // Whether every partition has reported, or has had the time to.
  bool complete(const wire::Cluster& cluster) const;

 private:
  struct Figures {
    wire::PartitionLoad latest;
    // Of its units a second, over the last few seconds.
    double average = 0;
  };

  std::map<PartitionId, Figures> partitions_;
  bool news_ = false;
  int seconds_ = 0;
  // For how long the cluster has been busy.
  int busy_seconds_ = 0;
};

}  // namespace roundel::node
