#include "node/catalog/rates.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "cluster/table_limits.h"

namespace roundel::node {
namespace {

using cluster::InvalidParameter;
using RateChange = wire::CatalogChange::Rates;

// What DynamoDB promises a new on-demand table.
constexpr uint64_t kOnDemandWarmReads = 12000;
constexpr uint64_t kOnDemandWarmWrites = 4000;

// How messages name it.
std::string Title(const wire::Table& /*table*/) { return "table"; }
std::string Title(const wire::Index& index) { return "index " + index.name(); }

// Warm throughput is the most that its owner has ever been ready for.
template <typename Owner>
void WarmUp(Owner& owner) {
  const wire::Throughput& rates = owner.throughput();
  wire::WarmThroughput& warm = *owner.mutable_warm_throughput();
  warm.set_read_units(
      std::max(warm.read_units(), rates.provisioned() ? rates.read_units() : kOnDemandWarmReads));
  warm.set_write_units(std::max(warm.write_units(),
                                rates.provisioned() ? rates.write_units() : kOnDemandWarmWrites));
}

template <typename Owner>
absl::Status StartWarm(Owner& owner) {
  const wire::WarmThroughput asked = owner.warm_throughput();
  WarmUp(owner);
  const auto too_low = [&](std::string_view flow) {
    const std::string least = owner.throughput().provisioned()
                                  ? fmt::format("{}CapacityUnits of ProvisionedThroughput", flow)
                                  : "initial throughput for OnDemand";
    return InvalidParameter("Requested {}UnitsPerSecond for WarmThroughput for {} is lower than {}",
                            flow, Title(owner), least);
  };
  const wire::WarmThroughput& warm = owner.warm_throughput();
  if (asked.read_units() != 0 && asked.read_units() < warm.read_units()) return too_low("Read");
  if (asked.write_units() != 0 && asked.write_units() < warm.write_units()) return too_low("Write");
  return absl::OkStatus();
}

template <typename Owner>
absl::Status ChangeWarm(const RateChange& change, Owner& owner) {
  wire::WarmThroughput& warm = *owner.mutable_warm_throughput();
  const auto too_low = [&](std::string_view field) {
    return InvalidParameter(
        "Requested {} for WarmThroughput for {} is lower than current WarmThroughput, decreasing "
        "WarmThroughput is not supported",
        field, Title(owner));
  };
  if (change.has_warm_read_units()) {
    if (change.warm_read_units() < warm.read_units()) return too_low("ReadUnitsPerSecond");
    warm.set_read_units(change.warm_read_units());
  }
  if (change.has_warm_write_units()) {
    if (change.warm_write_units() < warm.write_units()) return too_low("WriteUnitsPerSecond");
    warm.set_write_units(change.warm_write_units());
  }
  WarmUp(owner);
  return absl::OkStatus();
}

absl::Status ChangeCeilings(const RateChange& change, wire::Throughput& rates) {
  if (change.has_read_units() || change.has_write_units()) return cluster::ProvisionOnDemand();
  if (change.has_max_read_units()) rates.set_read_units(change.max_read_units());
  if (change.has_max_write_units()) rates.set_write_units(change.max_write_units());
  return absl::OkStatus();
}

absl::Status ChangeProvision(const RateChange& change, std::string_view title,
                             wire::Throughput& rates) {
  if (change.has_max_read_units() || change.has_max_write_units()) {
    return InvalidParameter(
        "Max{}RequestUnits for OnDemandThroughput cannot be specified when the table BillingMode "
        "is PROVISIONED",
        change.has_max_read_units() ? "Read" : "Write");
  }
  if (!change.has_read_units() && !change.has_write_units()) return absl::OkStatus();

  const uint64_t reads = change.has_read_units() ? change.read_units() : rates.read_units();
  const uint64_t writes = change.has_write_units() ? change.write_units() : rates.write_units();
  if (reads == rates.read_units() && writes == rates.write_units()) {
    return Invalid(
        "The provisioned throughput for the {0} will not change. The requested value equals the "
        "current value. Current ReadCapacityUnits provisioned for the {0}: {1}. Requested "
        "ReadCapacityUnits: {1}. Current WriteCapacityUnits provisioned for the {0}: {2}. "
        "Requested WriteCapacityUnits: {2}. Refer to the Amazon DynamoDB Developer Guide for "
        "current limits and how to request higher limits.",
        title, reads, writes);
  }
  rates.set_read_units(reads);
  rates.set_write_units(writes);
  return absl::OkStatus();
}

template <typename Owner>
absl::Status ApplyRates(const RateChange& change, Owner& owner) {
  wire::Throughput& rates = *owner.mutable_throughput();
  RETURN_IF_ERROR(rates.provisioned() ? ChangeProvision(change, Title(owner), rates)
                                      : ChangeCeilings(change, rates));
  return ChangeWarm(change, owner);
}

bool LacksRates(const wire::Throughput& rates) {
  return rates.provisioned() && (rates.read_units() == 0 || rates.write_units() == 0);
}

absl::Status WrongMode(const wire::Index& index) {
  if (index.throughput().provisioned()) {
    return InvalidParameter(
        "Neither ReadCapacityUnits nor WriteCapacityUnits can be specified for index: {} when "
        "BillingMode is PAY_PER_REQUEST",
        index.name());
  }
  return InvalidParameter(
      "Both ReadCapacityUnits and WriteCapacityUnits must be specified for index: {}",
      index.name());
}

void SwitchMode(bool provisioned, WallTime now, wire::Table& table) {
  wire::Throughput unset;
  unset.set_provisioned(provisioned);
  *table.mutable_throughput() = unset;
  if (!provisioned) table.set_on_demand_since_unix_millis(UnixMillis(now));
  for (wire::Index& index : *table.mutable_indexes()) {
    // One that is going is given no new rates, so it keeps its old ones.
    if (!index.global() || index.state() == wire::Index::DELETING) continue;
    *index.mutable_throughput() = unset;
    WarmUp(index);
  }
}

void NoteTrend(const wire::Throughput& before, WallTime now, wire::Table& table) {
  const wire::Throughput& after = table.throughput();
  if (!before.provisioned() || !after.provisioned()) return;
  if (after.read_units() > before.read_units() || after.write_units() > before.write_units()) {
    table.set_last_increase_unix_millis(UnixMillis(now));
  }
  if (after.read_units() < before.read_units() || after.write_units() < before.write_units()) {
    const bool first_today =
        table.last_decrease_unix_millis() < UnixMillis(std::chrono::floor<std::chrono::days>(now));
    table.set_decreases(first_today ? 1 : table.decreases() + 1);
    table.set_last_decrease_unix_millis(UnixMillis(now));
  }
}

}  // namespace

absl::Status StartRates(wire::Table& table, WallTime now) {
  if (!table.throughput().provisioned()) table.set_on_demand_since_unix_millis(UnixMillis(now));
  return StartWarm(table);
}

absl::Status StartRates(wire::Index& index) { return StartWarm(index); }

absl::Status ChangeRates(const wire::CatalogChange::AlterTable& change, WallTime now,
                         wire::Table& table) {
  const wire::Throughput before = table.throughput();
  if (change.has_provisioned() && change.provisioned() != before.provisioned()) {
    SwitchMode(change.provisioned(), now, table);
  }
  RETURN_IF_ERROR(ApplyRates(change.rates(), table));
  if (LacksRates(table.throughput())) return cluster::NoProvision();
  NoteTrend(before, now, table);
  return absl::OkStatus();
}

absl::Status ChangeRates(const RateChange& change, wire::Index& index) {
  const bool empty = change.ByteSizeLong() == 0;
  if (!index.throughput().provisioned() &&
      (empty || change.has_read_units() || change.has_write_units())) {
    return InvalidParameter(
        "The only Updates for index: {} when TableThroughputMode is PAY_PER_REQUEST can be to "
        "OnDemandThroughput, WarmThroughput",
        index.name());
  }
  if (empty) {
    return InvalidParameter(
        "One of ProvisionedThroughput, OnDemandThroughput or WarmThroughput must be specified for "
        "index: {}",
        index.name());
  }
  return ApplyRates(change, index);
}

absl::Status CheckIndexBilling(const wire::Table& table) {
  const bool provisioned = table.throughput().provisioned();
  std::vector<std::string> lacking;
  for (const wire::Index& index : table.indexes()) {
    if (!index.global() || index.state() == wire::Index::DELETING) continue;
    if (index.throughput().provisioned() != provisioned) return WrongMode(index);
    if (LacksRates(index.throughput())) lacking.push_back(index.name());
  }
  if (lacking.empty()) return absl::OkStatus();
  return InvalidParameter("ProvisionedThroughput must be specified for index: {}",
                          absl::StrJoin(lacking, ","));
}

}  // namespace roundel::node
