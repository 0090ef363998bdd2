#include "node/capacity/pool.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace roundel::capacity {
namespace {

// Refill brings this down to the table's reserve. A flow without a limit stays at it, and so starts
// full if it is given one.
constexpr double kFull = std::numeric_limits<double>::infinity();
// The demand, in units a second, that an idle node is credited with.
constexpr double kIdleDemand = 0.01;
// Longer than even an idle node goes between reports.
constexpr Duration kLateReport = 1500ms;
// After an outage, all nodes report within this time of each other.
constexpr Duration kLateReportSpread = 5s;

}  // namespace

void Pool::Rate::Add(double amount, Instant now) {
  rate_ = At(now) + amount / memory_;
  at_ = now;
}

double Pool::Rate::At(Instant now) const {
  return rate_ == 0 ? 0 : rate_ * std::exp(-Seconds(std::max(now, at_) - at_) / memory_);
}

Pool::Pool(const wire::Balances& saved, Instant now) {
  for (const wire::Balances::Table& table : saved.tables()) {
    buckets_[{table.id()}] = {{table.read(), table.write()}, now};
  }
}

wire::Grants Pool::Exchange(const cluster::Catalog& catalog, NodeId node,
                            const wire::UsageReport& report, Instant now) {
  const Instant since =
      now - std::chrono::duration_cast<Duration>(std::chrono::duration<double>(report.seconds()));
  if (now - since > kLateReport) keep_until_ = now + kLateReportSpread;
  if (!std::exchange(heard_, true)) {
    // The first reports also cover the time when there was no Pool. As that spending is debited,
    // that time's refill is due.
    for (auto& [id, bucket] : buckets_) {
      bucket.counted_from = bucket.refilled_at = std::min(bucket.refilled_at, since);
    }
  }
  for (const wire::UsageReport::Table& usage : report.tables()) {
    Debit(catalog, node, usage, since, now);
  }
  std::erase_if(usage_, [&](const auto& entry) { return !catalog.FindAccount(entry.first); });

  wire::Grants grants;
  for (auto entry = buckets_.begin(); entry != buckets_.end();) {
    auto& [id, bucket] = *entry;
    const wire::Table* table = catalog.FindAccount(id);
    if (table == nullptr ||
        (Refill(bucket, *table, catalog.settings(), now) && now >= keep_until_)) {
      entry = buckets_.erase(entry);
      continue;
    }
    wire::Grants::Table& granted = *grants.add_tables();
    granted.set_id(id.value);
    for (const Flow flow : kFlows) {
      MutableFlowOf(granted, flow).set_balance(bucket.balance[flow]);
      MutableFlowOf(granted, flow).set_share(ShareOf(catalog, id, flow, node, now));
    }
    ++entry;
  }
  return grants;
}

// Says whether both flows are full.
bool Pool::Refill(Bucket& bucket, const wire::Table& table, const wire::Settings& settings,
                  Instant now) {
  const double elapsed = Seconds(now - std::exchange(bucket.refilled_at, now));
  bool full = true;
  for (const Flow flow : kFlows) {
    const Limit limit = LimitOf(table, flow, settings);
    double& balance = bucket.balance[flow];
    const double refill = limit.rate * elapsed;
    if (const double spilt = std::min(refill, balance + refill - limit.reserve); spilt > 0) {
      bucket.spills[flow] = {bucket.spills[flow].units + spilt, now};
    }
    balance = limit.unlimited() ? kFull : std::min(limit.reserve, balance + refill);
    full = full && balance >= limit.reserve;
  }
  return full;
}

// Gives up to `wanted` of what a bucket that was just refilled has spilt after `since`.
double Pool::TakeSpill(Bucket& bucket, Flow flow, double rate, double wanted, Instant since) {
  Spill& spill = bucket.spills[flow];
  spill.units = std::min(spill.units, rate * std::max(0.0, Seconds(spill.last_at - since)));
  if (since < bucket.counted_from) {
    spill = {spill.units + (rate * Seconds(bucket.counted_from - since)), bucket.refilled_at};
  }
  const double taken = std::min(wanted, spill.units);
  spill.units -= taken;
  return taken;
}

void Pool::Debit(const cluster::Catalog& catalog, NodeId node,
                 const wire::UsageReport::Table& usage, Instant since, Instant now) {
  const TableId id{usage.id()};
  const wire::Table* table = catalog.FindAccount(id);
  if (table == nullptr) return;
  Bucket& bucket = buckets_.try_emplace(id, Bucket{{kFull, kFull}, now}).first->second;
  Refill(bucket, *table, catalog.settings(), now);
  const bool late = now - since > kLateReport;
  for (const Flow flow : kFlows) {
    const wire::FlowReport& report = FlowOf(usage, flow);
    NodeFlow& known = usage_[id][node][flow];
    known.totals = report.totals();
    known.consumption.Add(report.units(), now);
    known.demand.Add(report.units() + static_cast<double>(report.throttled_requests()), now);
    const double rate = LimitOf(*table, flow, catalog.settings()).rate;
    const double covered = late ? TakeSpill(bucket, flow, rate, report.units(), since) : 0;
    bucket.balance[flow] -= report.units() - covered;
    spent_since_save_ |= report.units() > 0 && bucket.balance[flow] != kFull;
  }
  if (late) bucket.counted_from = std::min(bucket.counted_from, since);
}

double Pool::ShareOf(const cluster::Catalog& catalog, TableId table, Flow flow, NodeId node,
                     Instant now) {
  double own = kIdleDemand;
  double all = kIdleDemand * catalog.cluster().members_size();
  for (const auto& [id, flows] : usage_[table]) {
    // Were it to fade between reports, each node would get more than the others leave it.
    const double demand = flows[flow].demand.At(now - kReportInterval);
    all += demand;
    if (id == node) own += demand;
  }
  return own / all;
}

wire::TableUsage Pool::Describe(const cluster::Catalog& catalog, const wire::Table& table,
                                Instant now) {
  wire::TableUsage usage;
  for (const auto& [id, flows] : usage_[{table.id()}]) {
    wire::TableUsage::Node& node = *usage.add_nodes();
    node.set_id(id.value);
    for (const Flow flow : kFlows) {
      *MutableFlowOf(node, flow).mutable_totals() = flows[flow].totals;
      MutableFlowOf(node, flow).set_units_per_second(flows[flow].consumption.At(now));
    }
  }
  const auto found = buckets_.find({table.id()});
  Bucket bucket = found != buckets_.end() ? found->second : Bucket{{kFull, kFull}, now};
  Refill(bucket, table, catalog.settings(), now);
  if (bucket.balance[kRead] != kFull) usage.set_read_reserve(bucket.balance[kRead]);
  if (bucket.balance[kWrite] != kFull) usage.set_write_reserve(bucket.balance[kWrite]);
  return usage;
}

wire::Balances Pool::Save() {
  spent_since_save_ = false;
  wire::Balances saved;
  for (const auto& [id, bucket] : buckets_) {
    wire::Balances::Table& table = *saved.add_tables();
    table.set_id(id.value);
    table.set_read(bucket.balance[kRead]);
    table.set_write(bucket.balance[kWrite]);
  }
  return saved;
}

}  // namespace roundel::capacity
