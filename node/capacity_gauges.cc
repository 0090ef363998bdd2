#include "node/capacity_gauges.h"

#include "cluster/scaling.h"

namespace roundel::node {
namespace {

prometheus::Family<prometheus::Gauge>& GaugeFamily(const Metrics& metrics, const std::string& name,
                                                   const std::string& help) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(metrics.registry);
}

}  // namespace

CapacityGauges::CapacityGauges(const Metrics& metrics)
    : node_(metrics.node),
      rates_(GaugeFamily(metrics, "roundel_scaled_units",
                         "A provisioned rate that has auto scaling, in units a second.")),
      max_rates_(GaugeFamily(metrics, "roundel_scaled_max_units",
                             "The most that auto scaling may raise that rate to.")),
      hot_units_(GaugeFamily(metrics, "roundel_hot_key_units",
                             "The most units that one partition key has lately consumed here.")),
      hot_throttles_(
          GaugeFamily(metrics, "roundel_hot_key_throttled_requests",
                      "The most requests for one key that were lately throttled here.")) {}

void CapacityGauges::Set(const cluster::Catalog& catalog, capacity::Meter& meter, Instant now) {
  const auto before = std::exchange(series_, {});
  for (const auto& [name, table] : catalog.tables()) {
    if (table->entry.deleting()) continue;
    if (table->entry.throughput().provisioned()) SetScaling(*table);
    SetInsights(*table, meter, now);
  }
  for (const auto& series : before) {
    if (!series_.contains(series)) series.first->Remove(series.second);
  }
}

void CapacityGauges::SetOne(Family& family, const wire::Table& account, capacity::Flow flow,
                            double value) {
  prometheus::Gauge& gauge = family.Add(capacity::LabelsOf(node_, account, flow));
  gauge.Set(value);
  series_.emplace(&family, &gauge);
}

void CapacityGauges::SetScaling(const cluster::Table& table) {
  for (const wire::ScalingTarget& target : table.entry.scaling_targets()) {
    const wire::Table* account = cluster::AccountNamed(table, target.index_name());
    if (account == nullptr) continue;
    const capacity::Flow flow =
        target.kind() == wire::ScalingTarget::READ ? capacity::kRead : capacity::kWrite;
    SetOne(rates_, *account, flow, static_cast<double>(cluster::RateOf(*account, target.kind())));
    SetOne(max_rates_, *account, flow, static_cast<double>(target.max_units()));
  }
}

void CapacityGauges::SetInsights(const cluster::Table& table, capacity::Meter& meter, Instant now) {
  for (const wire::Insights& insights : table.entry.insights()) {
    const wire::Table* account = cluster::AccountNamed(table, insights.index_name());
    if (account == nullptr) continue;
    for (const capacity::Flow flow : capacity::kFlows) {
      const capacity::Demand most = meter.MostOfOneKey({account->id()}, flow, now);
      SetOne(hot_throttles_, *account, flow, static_cast<double>(most.throttled));
      if (insights.mode() == wire::Insights::ACCESSED_AND_THROTTLED_KEYS) {
        SetOne(hot_units_, *account, flow, most.units);
      }
    }
  }
}

}  // namespace roundel::node
