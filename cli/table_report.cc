#include "cli/table_report.h"

#include <absl/strings/str_join.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <vector>

#include "cli/output.h"
#include "cli/plain_json.h"

namespace roundel::cli {
namespace {

bool IsProvisioned(const v1::Throughput& throughput) {
  return throughput.billing_mode() == v1::BILLING_MODE_PROVISIONED;
}

std::string RateToText(uint64_t units) { return units == 0 ? "unlimited" : std::to_string(units); }

const char* StateOf(const v1::TableDescription& table) {
  return table.status() == v1::TABLE_STATUS_DELETING ? "deleting" : "active";
}

std::string CreationOf(const v1::TableDescription& table) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromUnixMillis(table.created_unix_millis()),
                          absl::UTCTimeZone());
}

// As --hash and --range take it.
std::string KeyToText(const v1::KeyAttribute& key) {
  if (key.type() == v1::KEY_TYPE_STRING) return key.name() + ":S";
  return key.name() + (key.type() == v1::KEY_TYPE_NUMBER ? ":N" : ":B");
}

std::string ReserveToText(const v1::BurstReserve& reserve) {
  if (reserve.max_units() == 0) return "none";
  return fmt::format("{:.0f} of {:.0f}", reserve.units(), reserve.max_units());
}

std::vector<std::string> ConsumptionRow(const std::string& where, const std::string& kind,
                                        const v1::Consumption& consumed) {
  return {where,
          kind,
          fmt::format("{:.1f}", consumed.units_per_second()),
          fmt::format("{}", consumed.units()),
          std::to_string(consumed.bytes()),
          std::to_string(consumed.throttled_requests())};
}

// The members of a JSON object, without its braces.
std::string ConsumptionMembers(const v1::Consumption& consumed) {
  return fmt::format(
      R"("consumed_per_second":{},"consumed_units":{},"consumed_bytes":{},"throttled":{})",
      consumed.units_per_second(), consumed.units(), consumed.bytes(),
      consumed.throttled_requests());
}

std::string CapacityToJson(uint64_t rate, const v1::Consumption& consumed,
                           const v1::BurstReserve& reserve) {
  return fmt::format(R"({{"provisioned":{},{},"burst_reserve":{},"burst_reserve_max":{}}})", rate,
                     ConsumptionMembers(consumed), reserve.units(), reserve.max_units());
}

}  // namespace

std::string ThroughputToText(const v1::Throughput& throughput) {
  const std::string rates =
      fmt::format("{} read and {} write units a second", RateToText(throughput.read_units()),
                  RateToText(throughput.write_units()));
  if (IsProvisioned(throughput)) return "provisioned, " + rates;
  if (throughput.read_units() == 0 && throughput.write_units() == 0) return "on demand";
  return "on demand, up to " + rates;
}

void PrintTable(const v1::DescribeTableResponse& description) {
  const v1::TableDescription& table = description.table();
  const v1::TableUsage& usage = description.usage();
  PrintColumns({
      {"Table", fmt::format("{} ({})", table.table_name(), StateOf(table))},
      {"Created", CreationOf(table)},
      {"Hash key", KeyToText(table.partition_key())},
      {"Range key", table.has_sort_key() ? KeyToText(table.sort_key()) : "none"},
      {"Capacity", ThroughputToText(table.throughput())},
      {"Burst reserve", fmt::format("read {}, write {}", ReserveToText(usage.read_reserve()),
                                    ReserveToText(usage.write_reserve()))},
  });

  std::vector<std::vector<std::string>> rows = {
      {"CONSUMED", "", "UNITS/S", "UNITS", "BYTES", "THROTTLED"},
      ConsumptionRow("all nodes", "read", usage.read()),
      ConsumptionRow("", "write", usage.write()),
  };
  for (const v1::NodeUsage& node : usage.nodes()) {
    rows.push_back(ConsumptionRow(node.address(), "read", node.read()));
    rows.push_back(ConsumptionRow("", "write", node.write()));
  }
  PrintLine("");
  PrintColumns(rows);
}

std::string TableToJson(const v1::DescribeTableResponse& description) {
  const v1::TableDescription& table = description.table();
  const v1::TableUsage& usage = description.usage();
  std::vector<std::string> nodes;
  for (const v1::NodeUsage& node : usage.nodes()) {
    nodes.push_back(fmt::format(R"({{"address":{},"read":{{{}}},"write":{{{}}}}})",
                                JsonString(node.address()), ConsumptionMembers(node.read()),
                                ConsumptionMembers(node.write())));
  }
  return fmt::format(
      R"({{"name":{},"id":{},"state":"{}","created":"{}","hash":{},"range":{},"mode":"{}",)"
      R"("read":{},"write":{},"nodes":[{}]}})",
      JsonString(table.table_name()), table.table_id(), StateOf(table), CreationOf(table),
      JsonString(KeyToText(table.partition_key())),
      table.has_sort_key() ? JsonString(KeyToText(table.sort_key())) : "null",
      IsProvisioned(table.throughput()) ? "provisioned" : "on-demand",
      CapacityToJson(table.throughput().read_units(), usage.read(), usage.read_reserve()),
      CapacityToJson(table.throughput().write_units(), usage.write(), usage.write_reserve()),
      absl::StrJoin(nodes, ","));
}

}  // namespace roundel::cli
