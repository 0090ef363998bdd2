#include "node/capacity/meter.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <algorithm>
#include <functional>

namespace roundel::capacity {
namespace {

prometheus::Family<prometheus::Counter>& Counters(prometheus::Registry& registry,
                                                  const std::string& name,
                                                  const std::string& help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
}

double EvenShare(const cluster::Catalog& catalog) { return 1.0 / catalog.cluster().members_size(); }

// Debt is borne by share. Of a reserve, an idle node too may use an even part, since its share
// will not show a new demand until it has reported.
double PartOf(double balance, double share, const cluster::Catalog& catalog) {
  return balance * (balance > 0 ? std::max(share, EvenShare(catalog)) : share);
}

bool Active(const wire::FlowReport& flow) {
  return flow.units() > 0 || flow.throttled_requests() > 0;
}

double WeightOf(const wire::NodeLoad::Account& account) {
  return account.read().units() + account.write().units() +
         static_cast<double>(account.read().throttled_requests() +
                             account.write().throttled_requests());
}

void KeepBusiest(wire::NodeLoad& load) {
  auto& accounts = *load.mutable_accounts();
  const int most = static_cast<int>(cluster::kMostLoadsListed);
  if (accounts.size() <= most) return;
  std::ranges::nth_element(accounts, accounts.begin() + most, std::greater(), WeightOf);
  accounts.DeleteSubrange(most, accounts.size() - most);
}

}  // namespace

prometheus::Labels LabelsOf(const std::string& node, const wire::Table& account, Flow flow) {
  // The id keeps a table's series apart from those of an earlier table of the same name.
  return {{"node", node},
          {"table", account.name()},
          {"table_id", std::to_string(account.id())},
          {"kind", flow == kRead ? "read" : "write"}};
}

Meter::Meter(prometheus::Registry& registry, std::string node, Instant now, bool disposable,
             OnThrottle on_throttle)
    : units_(Counters(registry, "roundel_consumed_units_total", "Capacity units consumed.")),
      bytes_(Counters(registry, "roundel_consumed_bytes_total",
                      "The bytes that were rounded up to the consumed units.")),
      throttles_(Counters(registry, "roundel_throttled_requests_total",
                          "Requests refused for want of capacity.")),
      lags_(prometheus::BuildHistogram()
                .Name("roundel_index_lag_seconds")
                .Help("The time from a write until its global index entry could be read.")
                .Register(registry)),
      node_(std::move(node)),
      disposable_(disposable),
      on_throttle_(std::move(on_throttle)),
      settled_at_(now) {}

Meter::~Meter() {
  if (!disposable_) return;
  for (const auto& [id, account] : accounts_) Close(account);
}

std::optional<Duration> Meter::Admit(const cluster::Catalog& catalog, const wire::Table& table,
                                     Flow flow, const Spending& spending, Instant now) {
  const Limit limit = LimitOf(table, flow, catalog.settings());
  if (limit.unlimited()) return std::nullopt;

  const std::lock_guard lock(mutex_);
  Bucket& bucket = AccountOf(table).flows[flow];
  if (!bucket.tokens) {
    // The Pool lists every table that is short, so this one was full at the last report, unless the
    // Pool has not been heard from since the node started.
    bucket.share = EvenShare(catalog);
    const bool was_full = pool_term_ != 0 || disposable_;
    const double reserve = was_full ? PartOf(limit.reserve, bucket.share, catalog) : 1;
    bucket.tokens = reserve - bucket.unreported.units();
    bucket.refilled_at = now;
  }
  // Another loop's reading of the clock may be a little later than this one.
  now = std::max(now, bucket.refilled_at);
  const double refill = Seconds(now - bucket.refilled_at) * limit.rate * bucket.share;
  bucket.tokens = std::min(*bucket.tokens + refill, PartOf(limit.reserve, bucket.share, catalog));
  bucket.refilled_at = now;
  if (*bucket.tokens > 0) return std::nullopt;

  wire::FlowReport& report = bucket.unreported;
  report.set_throttled_requests(report.throttled_requests() + 1);
  report.mutable_totals()->set_throttled_requests(report.totals().throttled_requests() + 1);
  bucket.throttles->Increment();
  if (on_throttle_) on_throttle_(table, flow);
  ActivityOf(bucket, now).Add({.throttled = 1}, spending, now);
  // Asking raises the node's share, so the wait is reckoned at no less than an even one.
  const std::chrono::duration<double> wait(
      -*bucket.tokens / (limit.rate * std::max(bucket.share, EvenShare(catalog))));
  return std::chrono::ceil<Duration>(wait);
}

bool Meter::WouldAdmit(const cluster::Catalog& catalog, const wire::Table& table, Flow flow,
                       Instant now) const {
  const Limit limit = LimitOf(table, flow, catalog.settings());
  if (limit.unlimited()) return true;
  const std::lock_guard lock(mutex_);
  const auto account = accounts_.find({table.id()});
  if (account == accounts_.end()) return true;
  const Bucket& bucket = account->second.flows[flow];
  const double refill = Seconds(now - bucket.refilled_at) * limit.rate * bucket.share;
  return !bucket.tokens || *bucket.tokens + refill > 0;
}

void Meter::Record(const wire::Table& table, Flow flow, const wire::Charge& charge,
                   const Spending& spending, Instant now) {
  const std::lock_guard lock(mutex_);
  Bucket& bucket = AccountOf(table).flows[flow];
  if (bucket.tokens) *bucket.tokens -= charge.units();
  bucket.unreported.set_units(bucket.unreported.units() + charge.units());
  wire::Totals& totals = *bucket.unreported.mutable_totals();
  totals.set_units(totals.units() + charge.units());
  totals.set_bytes(totals.bytes() + charge.bytes());
  bucket.units->Increment(charge.units());
  bucket.bytes->Increment(static_cast<double>(charge.bytes()));
  // The table's own part of a read of an index is nothing.
  if (charge.units() == 0 && charge.bytes() == 0) return;
  bucket.unreported.set_served_requests(bucket.unreported.served_requests() + 1);
  ActivityOf(bucket, now).Add({.units = charge.units()}, spending, now);
}

void Meter::RecordLag(const wire::Table& index, Duration lag) {
  const std::lock_guard lock(mutex_);
  prometheus::Histogram*& series = AccountOf(index).lag;
  if (series == nullptr) {
    series = &lags_.Add(
        {{"node", node_}, {"table", index.name()}, {"table_id", std::to_string(index.id())}},
        prometheus::Histogram::BucketBoundaries{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                                1, 5, 30});
  }
  series->Observe(Seconds(lag));
}

wire::UsageReport Meter::Report(Instant now) const {
  const std::lock_guard lock(mutex_);
  wire::UsageReport report;
  report.set_seconds(Seconds(now - settled_at_));
  for (const auto& [id, account] : accounts_) {
    const auto& [read, write] = account.flows;
    if (!account.totals_wanted && !Active(read.unreported) && !Active(write.unreported)) continue;
    wire::UsageReport::Table& table = *report.add_tables();
    table.set_id(id.value);
    *table.mutable_read() = read.unreported;
    *table.mutable_write() = write.unreported;
  }
  return report;
}

void Meter::Settle(const cluster::Catalog& catalog, const wire::UsageReport& report,
                   Instant reported_at, const wire::Grants& grants, Instant now) {
  const std::lock_guard lock(mutex_);
  settled_at_ = reported_at;
  for (const wire::UsageReport::Table& table : report.tables()) {
    for (const Flow flow : kFlows) {
      const wire::FlowReport& reported = FlowOf(table, flow);
      wire::FlowReport& rest = accounts_.at({table.id()}).flows[flow].unreported;
      rest.set_units(rest.units() - reported.units());
      rest.set_served_requests(rest.served_requests() - reported.served_requests());
      rest.set_throttled_requests(rest.throttled_requests() - reported.throttled_requests());
    }
  }

  const bool new_pool = std::exchange(pool_term_, grants.term()) != grants.term();
  std::erase_if(accounts_, [&](const auto& entry) {
    const bool gone = catalog.FindAccount(entry.first) == nullptr;
    if (gone) Close(entry.second);
    return gone;
  });
  for (auto& [id, account] : accounts_) {
    account.totals_wanted = new_pool;
    for (Bucket& bucket : account.flows) {
      bucket.tokens.reset();
      if (bucket.activity && bucket.activity->Faded(now)) bucket.activity.reset();
    }
  }

  for (const wire::Grants::Table& granted : grants.tables()) {
    const wire::Table* table = catalog.FindAccount(TableId{granted.id()});
    if (table == nullptr) continue;
    for (const Flow flow : kFlows) {
      if (LimitOf(*table, flow, catalog.settings()).unlimited()) continue;
      const wire::FlowGrant& grant = FlowOf(granted, flow);
      Bucket& bucket = AccountOf(*table).flows[flow];
      bucket.share = grant.share();
      bucket.tokens = PartOf(grant.balance(), grant.share(), catalog) - bucket.unreported.units();
      bucket.refilled_at = now;
    }
  }
}

wire::NodeLoad Meter::DescribeLoad(const wire::DescribeLoad& request, Instant now) {
  const bool all = request.accounts().empty();
  const Activity::Detail detail = all ? Activity::Detail::kSummary : Activity::Detail::kFull;
  wire::NodeLoad load;
  std::unique_lock lock(mutex_);
  for (auto& [id, account] : accounts_) {
    if (!all && std::ranges::count(request.accounts(), id.value) == 0) continue;
    if (!account.flows[kRead].activity && !account.flows[kWrite].activity) continue;
    wire::NodeLoad::Account& described = *load.add_accounts();
    described.set_id(id.value);
    for (const Flow flow : kFlows) {
      if (const auto& activity = account.flows[flow].activity) {
        MutableFlowOf(described, flow) = activity->Describe(detail, now);
      }
    }
  }
  lock.unlock();
  KeepBusiest(load);
  return load;
}

Demand Meter::MostOfOneKey(TableId account, Flow flow, Instant now) {
  const std::lock_guard lock(mutex_);
  const auto found = accounts_.find(account);
  if (found == accounts_.end() || !found->second.flows[flow].activity) return {};
  return found->second.flows[flow].activity->MostOfOneKey(now);
}

Activity& Meter::ActivityOf(Bucket& bucket, Instant now) {
  if (!bucket.activity) bucket.activity = std::make_unique<Activity>(now);
  return *bucket.activity;
}

Meter::Account& Meter::AccountOf(const wire::Table& table) {
  const auto [entry, added] = accounts_.try_emplace({table.id()});
  if (!added) return entry->second;
  for (const Flow flow : kFlows) {
    const prometheus::Labels labels = LabelsOf(node_, table, flow);
    Bucket& bucket = entry->second.flows[flow];
    bucket.units = &units_.Add(labels);
    bucket.bytes = &bytes_.Add(labels);
    bucket.throttles = &throttles_.Add(labels);
  }
  return entry->second;
}

void Meter::Close(const Account& account) {
  if (account.lag != nullptr) lags_.Remove(account.lag);
  for (const Bucket& bucket : account.flows) {
    units_.Remove(bucket.units);
    bytes_.Remove(bucket.bytes);
    throttles_.Remove(bucket.throttles);
  }
}

}  // namespace roundel::capacity
