// Workloads whose items must each be linearizable.
#pragma once

#include <vector>

#include "tests/sim/workload.h"

namespace roundel::sim {

class Linearizable : public Workload {
 protected:
  struct Cell {
    Key key;
    History history;
    Value last_seen;
  };

  Linearizable(Cluster& cluster, const std::string& table, int partition_keys, int sort_keys);

  std::vector<Cell>& cells() { return cells_; }
  Cell& AnyCell() { return cells_[world().Below(cells_.size())]; }
  Task<> Read(Cell& cell);

 private:
  absl::Status Check() override;

  std::vector<Cell> cells_;
};

// Puts, conditional puts, deletes, strong gets and strong queries. No value is put twice.
class Registers final : public Linearizable {
 public:
  explicit Registers(Cluster& cluster) : Linearizable(cluster, "registers", 3, 2) {}

 private:
  Task<> Step() override;
  template <typename Request>
  Task<> Write(Cell& cell, Request request, Operation operation);
  Task<> ReadNeighbours(const Key& key);
};

// Additions, each retried under one request id through any routers, and strong gets.
class Counters final : public Linearizable {
 public:
  explicit Counters(Cluster& cluster) : Linearizable(cluster, "counters", 2, 1) {}

 private:
  Task<> Step() override;
  Task<> Increment(Cell& cell);
};

}  // namespace roundel::sim
