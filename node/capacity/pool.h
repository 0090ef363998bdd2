#pragma once

#include <array>
#include <map>

#include "base/time.h"
#include "cluster/catalog.h"
#include "node/capacity/units.h"

namespace roundel::capacity {

// Every table's token bucket, kept by the catalog's leader and off the path of requests. Nodes
// report what they spent, and learn the balance and their share of the rate, which follows their
// recent demand. Whatever they overspend between reports is debt here, so the long-run rate is
// exact however the load is spread. A report that an outage has made late is first set against the
// refill that the bucket had no room for in that time.
class Pool {
 public:
  // Starts from an earlier Pool's Save.
  Pool(const wire::Balances& saved, Instant now);

  wire::Grants Exchange(const cluster::Catalog& catalog, NodeId node,
                        const wire::UsageReport& report, Instant now);
  wire::TableUsage Describe(const cluster::Catalog& catalog, const wire::Table& table, Instant now);

  // The balances that are short of full, as of the last Exchange.
  wire::Balances Save();
  // Whether anything has been drawn from a bucket since the last Save.
  bool spent_since_save() const { return spent_since_save_; }

 private:
  // A rate that follows the last `memory` or so.
  class Rate {
   public:
    explicit Rate(Duration memory) : memory_(Seconds(memory)) {}
    void Add(double amount, Instant now);
    double At(Instant now) const;

   private:
    double memory_;
    double rate_ = 0;
    Instant at_;
  };

  struct NodeFlow {
    wire::Totals totals;
    Rate consumption{2s};
    Rate demand{200ms};
  };
  using NodeFlows = std::map<NodeId, std::array<NodeFlow, 2>>;

  // Refill that found the bucket full.
  struct Spill {
    double units = 0;
    Instant last_at;
  };

  // A table without one has its whole reserve.
  struct Bucket {
    std::array<double, 2> balance{};
    Instant refilled_at;
    // The refill before this is in neither `balance` nor `spills`.
    Instant counted_from = refilled_at;
    std::array<Spill, 2> spills{};
  };

  static bool Refill(Bucket& bucket, const wire::Table& table, const wire::Settings& settings,
                     Instant now);
  static double TakeSpill(Bucket& bucket, Flow flow, double rate, double wanted, Instant since);
  void Debit(const cluster::Catalog& catalog, NodeId node, const wire::UsageReport::Table& usage,
             Instant since, Instant now);
  double ShareOf(const cluster::Catalog& catalog, TableId table, Flow flow, NodeId node,
                 Instant now);

  std::map<TableId, Bucket> buckets_;
  std::map<TableId, NodeFlows> usage_;
  // Until then full buckets are kept, so that late reports share one spill.
  Instant keep_until_ = Instant::min();
  bool heard_ = false;
  bool spent_since_save_ = false;
};

}  // namespace roundel::capacity
