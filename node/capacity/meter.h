#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"
#include "cluster/catalog.h"
#include "node/capacity/activity.h"
#include "node/capacity/units.h"

namespace prometheus {
class Counter;
class Histogram;
class Registry;
template <typename T>
class Family;
}  // namespace prometheus

namespace roundel::capacity {

// Of a node's series for the reads or the writes of a table or a global index.
std::map<std::string, std::string> LabelsOf(const std::string& node, const wire::Table& account,
                                            Flow flow);

// Counts what one node serves, and admits requests from the node's part of each table's bucket.
// The Pool holds the whole bucket, and corrects this part whenever the node reports; between
// reports, and while there is no Pool, the part refills at the node's last share of the rate.
// Any thread may call any method.
class Meter {
 public:
  // A `disposable` node has spent nothing before this run, so its reserves are full from the start.
  // Its tables end with it, and so do their series.
  Meter(prometheus::Registry& registry, std::string node, Instant now, bool disposable = false,
        OnThrottle on_throttle = nullptr);
  ~Meter();

  // Nothing if the request is admitted, and otherwise how long to wait. A request is admitted while
  // the balance is positive and may overdraw it, so a large one is never starved.
  std::optional<Duration> Admit(const cluster::Catalog& catalog, const wire::Table& table,
                                Flow flow, const Spending& spending, Instant now);
  // A guess at whether Admit would, which counts nothing.
  bool WouldAdmit(const cluster::Catalog& catalog, const wire::Table& table, Flow flow,
                  Instant now) const;
  void Record(const wire::Table& table, Flow flow, const wire::Charge& charge,
              const Spending& spending, Instant now);
  // For a global index: the time from a write until its entry could be read.
  void RecordLag(const wire::Table& index, Duration lag);

  // Describes the tables with any activity that the Pool has not acknowledged.
  wire::UsageReport Report(Instant now) const;
  // Takes the Pool's answer to the report that was made at `reported_at`.
  void Settle(const cluster::Catalog& catalog, const wire::UsageReport& report, Instant reported_at,
              const wire::Grants& grants, Instant now);

  wire::NodeLoad DescribeLoad(const wire::DescribeLoad& request, Instant now);
  // As in Activity.
  Demand MostOfOneKey(TableId account, Flow flow, Instant now);

 private:
  struct Bucket {
    // Absent until the first request or grant, and while the table has no limit.
    std::optional<double> tokens;
    double share = 0;
    Instant refilled_at;
    wire::FlowReport unreported;
    prometheus::Counter* units = nullptr;
    prometheus::Counter* bytes = nullptr;
    prometheus::Counter* throttles = nullptr;
    // Null while there has been none for minutes.
    std::unique_ptr<Activity> activity;
  };
  struct Account {
    std::array<Bucket, 2> flows;
    bool totals_wanted = false;
    prometheus::Histogram* lag = nullptr;
  };

  static Activity& ActivityOf(Bucket& bucket, Instant now);
  Account& AccountOf(const wire::Table& table);
  void Close(const Account& account);

  prometheus::Family<prometheus::Counter>& units_;
  prometheus::Family<prometheus::Counter>& bytes_;
  prometheus::Family<prometheus::Counter>& throttles_;
  prometheus::Family<prometheus::Histogram>& lags_;
  const std::string node_;
  const bool disposable_;
  const OnThrottle on_throttle_;

  mutable std::mutex mutex_;
  // All guarded by mutex_.
  std::map<TableId, Account> accounts_;
  Instant settled_at_;
  uint64_t pool_term_ = 0;  // Zero until the Pool has answered.
};

}  // namespace roundel::capacity
