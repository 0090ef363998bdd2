#include "cli/table_report.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <vector>

#include "base/terminal.h"
#include "base/time_text.h"
#include "cli/scaling_flags.h"
#include "cli/table_syntax.h"
#include "cli/time_syntax.h"
#include "transfer/plain_json.h"

namespace roundel::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

bool IsProvisioned(const v1::Throughput& throughput) {
  return throughput.billing_mode() == v1::BILLING_MODE_PROVISIONED;
}

std::string RateToText(uint64_t units) { return units == 0 ? "unlimited" : std::to_string(units); }

const char* StateOf(const v1::TableDescription& table) {
  if (table.status() == v1::TABLE_STATUS_CREATING) return "creating";
  if (table.has_rewind()) return "rewinding";
  return table.status() == v1::TABLE_STATUS_DELETING ? "deleting" : "active";
}

std::string CreationOf(const v1::TableDescription& table) {
  return TimeToText(absl::FromUnixMillis(table.created_unix_millis()), Precision::kSeconds);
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

// The members that a table and a global index have in common.
std::string UsageMembers(const v1::Throughput& throughput, const v1::TableUsage& usage) {
  std::vector<std::string> nodes;
  for (const v1::NodeUsage& node : usage.nodes()) {
    nodes.push_back(fmt::format(R"({{"address":{},"read":{{{}}},"write":{{{}}}}})",
                                transfer::JsonString(node.address()),
                                ConsumptionMembers(node.read()), ConsumptionMembers(node.write())));
  }
  return fmt::format(R"("read":{},"write":{},"nodes":[{}])",
                     CapacityToJson(throughput.read_units(), usage.read(), usage.read_reserve()),
                     CapacityToJson(throughput.write_units(), usage.write(), usage.write_reserve()),
                     absl::StrJoin(nodes, ","));
}

void AddCapacityRows(const v1::Throughput& throughput, const v1::TableUsage& usage, Rows& rows) {
  rows.push_back({"Capacity", ThroughputToText(throughput)});
  rows.push_back(
      {"Burst reserve", fmt::format("read {}, write {}", ReserveToText(usage.read_reserve()),
                                    ReserveToText(usage.write_reserve()))});
}

void PrintConsumption(const v1::TableUsage& usage) {
  Rows rows = {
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

const char* KindOf(const v1::Index& index) {
  if (index.has_vector()) return "vector";
  return index.kind() == v1::INDEX_KIND_GLOBAL ? "global" : "local";
}

const char* StateOf(const v1::IndexDescription& index) {
  if (index.status() == v1::INDEX_STATUS_CREATING) return "creating";
  return index.status() == v1::INDEX_STATUS_DELETING ? "deleting" : "active";
}

const char* ProjectionOf(const v1::Index& index) {
  if (index.projection() == v1::PROJECTION_TYPE_INCLUDE) return "include";
  return index.projection() == v1::PROJECTION_TYPE_KEYS_ONLY ? "keys-only" : "all";
}

std::vector<std::string> KeysToText(
    const google::protobuf::RepeatedPtrField<v1::KeyAttribute>& keys) {
  std::vector<std::string> texts;
  for (const v1::KeyAttribute& key : keys) texts.push_back(KeyToText(key));
  return texts;
}

std::string KeysOrNone(const google::protobuf::RepeatedPtrField<v1::KeyAttribute>& keys) {
  return keys.empty() ? "none" : absl::StrJoin(KeysToText(keys), " ");
}

template <typename Strings>
std::string StringsToJson(const Strings& strings) {
  const auto quote = [](std::string* out, const std::string& text) {
    *out += transfer::JsonString(text);
  };
  return fmt::format("[{}]", absl::StrJoin(strings, ",", quote));
}

// Null for a local index, whose table pays.
const v1::TableUsage* UsageOf(const v1::Index& index, const v1::DescribeTableResponse& table) {
  if (index.kind() != v1::INDEX_KIND_GLOBAL) return nullptr;
  const auto found = table.index_usage().find(index.index_name());
  return found == table.index_usage().end() ? &v1::TableUsage::default_instance() : &found->second;
}

void PrintIndex(const v1::TableDescription& table, const v1::IndexDescription& description,
                const v1::TableUsage* usage) {
  const v1::Index& index = description.index();
  Rows rows = {
      {"Index", fmt::format("{} ({}, {})", index.index_name(), KindOf(index),
                            IndexStateToText(description))},
      {"Hash key", KeysOrNone(index.partition_key())},
      {index.has_vector() ? "Filters" : "Range key",
       KeysOrNone(index.has_vector() ? index.vector().filters() : index.sort_key())},
      {"Projection",
       fmt::format("{} {}", ProjectionOf(index), absl::StrJoin(index.non_key_attributes(), " "))},
      {"Items", fmt::format("{} ({} bytes)", description.item_count(), description.size_bytes())},
  };
  if (const v1::VectorOptions& vector = index.vector(); index.has_vector()) {
    rows.insert(rows.begin() + 1,
                {"Vector", fmt::format("{} ({} dimensions, {})", vector.attribute(),
                                       vector.dimensions(), DistanceToText(vector.distance()))});
  }
  if (usage) AddCapacityRows(index.throughput(), *usage, rows);
  AddScalingRows(table, index.index_name(), rows);
  PrintLine("");
  PrintColumns(rows);
  if (usage) PrintConsumption(*usage);
}

std::string VectorMembers(const v1::VectorOptions& vector) {
  return fmt::format(R"(,"vector":{},"dimensions":{},"distance":"{}","filters":{})",
                     transfer::JsonString(vector.attribute()), vector.dimensions(),
                     DistanceToText(vector.distance()),
                     StringsToJson(KeysToText(vector.filters())));
}

std::string IndexToJson(const v1::TableDescription& table, const v1::IndexDescription& description,
                        const v1::TableUsage* usage) {
  const v1::Index& index = description.index();
  const bool creating = description.status() == v1::INDEX_STATUS_CREATING;
  return fmt::format(
      R"({{"name":{},"kind":"{}","state":"{}","backfill_progress":{},"hash":{},"range":{},)"
      R"("projection":"{}","include":{},"items":{},"bytes":{}{}{}}})",
      transfer::JsonString(index.index_name()), KindOf(index), StateOf(description),
      creating ? description.backfill_progress() : 1,
      StringsToJson(KeysToText(index.partition_key())), StringsToJson(KeysToText(index.sort_key())),
      ProjectionOf(index), StringsToJson(index.non_key_attributes()), description.item_count(),
      description.size_bytes(),
      usage ? fmt::format(",{},{}", UsageMembers(index.throughput(), *usage),
                          ScalingMembers(table, index.index_name()))
            : "",
      index.has_vector() ? VectorMembers(index.vector()) : "");
}

const char* StateOf(const v1::StreamSummary& stream) {
  if (stream.status() == v1::STREAM_STATUS_ENABLING) return "enabling";
  if (stream.status() == v1::STREAM_STATUS_DISABLING) return "disabling";
  return stream.status() == v1::STREAM_STATUS_DISABLED ? "disabled" : "enabled";
}

std::string StreamToText(const v1::StreamSummary& stream) {
  return fmt::format("{} ({}, {})", stream.name().label(), StreamViewToText(stream.view()),
                     StateOf(stream));
}

std::string StreamToJson(const v1::StreamSummary& stream) {
  return fmt::format(R"({{"label":{},"view":"{}","state":"{}"}})",
                     transfer::JsonString(stream.name().label()), StreamViewToText(stream.view()),
                     StateOf(stream));
}

std::string RecoveryToText(const v1::TableDescription& table) {
  const std::string period = RecoveryPeriodToText(table.recovery_period_seconds());
  if (!table.has_recovery_window()) return period + ", being turned on";
  const v1::RecoveryWindow& window = table.recovery_window();
  return fmt::format("{}, from {} until now ({} bytes)", period,
                     cluster::StampToText(window.earliest_unix_micros()), window.size_bytes());
}

std::string RecoveryToJson(const v1::TableDescription& table) {
  if (table.recovery_period_seconds() == 0) return "null";
  const v1::RecoveryWindow& window = table.recovery_window();
  const auto time = [](int64_t micros) {
    return micros != 0 ? transfer::JsonString(cluster::StampToText(micros)) : "null";
  };
  return fmt::format(
      R"({{"period_seconds":{},"earliest":{},"latest":{},"bytes":{},"before_rewind":{}}})",
      table.recovery_period_seconds(), time(window.earliest_unix_micros()),
      time(window.latest_unix_micros()), window.size_bytes(),
      time(window.before_rewind_unix_micros()));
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

std::string IndexStateToText(const v1::IndexDescription& index) {
  if (index.status() != v1::INDEX_STATUS_CREATING) return StateOf(index);
  return fmt::format("creating, {}% filled", static_cast<int>(100 * index.backfill_progress()));
}

void PrintTable(const v1::DescribeTableResponse& description) {
  const v1::TableDescription& table = description.table();
  Rows rows = {
      {"Table", fmt::format("{} ({}{})", table.table_name(), StateOf(table),
                            table.deletion_protection() ? ", protected from deletion" : "")},
      {"Created", CreationOf(table)},
      {"Hash key", KeyToText(table.partition_key())},
      {"Range key", table.has_sort_key() ? KeyToText(table.sort_key()) : "none"},
      {"Items", fmt::format("{} ({} bytes)", table.item_count(), table.size_bytes())},
  };
  if (table.has_latest_stream()) rows.push_back({"Stream", StreamToText(table.latest_stream())});
  if (!table.time_to_live_attribute().empty()) {
    rows.push_back({"Time to live", table.time_to_live_attribute()});
  }
  if (table.encryption().required()) rows.push_back({"Encryption", "required"});
  if (table.recovery_period_seconds() != 0) rows.push_back({"Recovery", RecoveryToText(table)});
  if (const int64_t before = table.recovery_window().before_rewind_unix_micros(); before != 0) {
    rows.push_back({"Last rewind", "just after " + cluster::StampToText(before)});
  }
  AddCapacityRows(table.throughput(), description.usage(), rows);
  AddScalingRows(table, "", rows);
  PrintColumns(rows);
  PrintConsumption(description.usage());
  for (const v1::IndexDescription& index : table.indexes()) {
    PrintIndex(table, index, UsageOf(index.index(), description));
  }
}

std::string TableToJson(const v1::DescribeTableResponse& description) {
  const v1::TableDescription& table = description.table();
  std::vector<std::string> indexes;
  for (const v1::IndexDescription& index : table.indexes()) {
    indexes.push_back(IndexToJson(table, index, UsageOf(index.index(), description)));
  }
  return fmt::format(
      R"({{"name":{},"id":{},"state":"{}","created":"{}","hash":{},"range":{},"items":{},)"
      R"("bytes":{},"deletion_protection":{},"stream":{},"ttl":{},"recovery":{},"mode":"{}",{},)"
      R"("encryption_required":{},{},"indexes":[{}]}})",
      transfer::JsonString(table.table_name()), table.table_id(), StateOf(table), CreationOf(table),
      transfer::JsonString(KeyToText(table.partition_key())),
      table.has_sort_key() ? transfer::JsonString(KeyToText(table.sort_key())) : "null",
      table.item_count(), table.size_bytes(), table.deletion_protection(),
      table.has_latest_stream() ? StreamToJson(table.latest_stream()) : "null",
      table.time_to_live_attribute().empty() ? "null"
                                             : transfer::JsonString(table.time_to_live_attribute()),
      RecoveryToJson(table), IsProvisioned(table.throughput()) ? "provisioned" : "on-demand",
      UsageMembers(table.throughput(), description.usage()), table.encryption().required(),
      ScalingMembers(table, ""), absl::StrJoin(indexes, ","));
}

}  // namespace roundel::cli
