#include "router/dynamodb/table_description.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "router/dynamodb/stream_parameters.h"
#include "router/ops/backups/backups.h"

namespace roundel::router::dynamodb {
namespace {

void WriteCount(Writer& out, std::string_view key, uint64_t count) {
  out.Key(key).Integer(static_cast<int64_t>(count));
}

void WriteTimeIfAny(Writer& out, std::string_view key, std::optional<WallTime> time) {
  if (time) out.Key(key).Time(*time);
}

// In the shape of a random UUID, whose marks take six bits.
std::string UuidOf(const TableDescription& table) {
  const uint64_t high = table.cluster.value;
  const uint64_t low = table.id.value;
  return fmt::format("{:08x}-{:04x}-4{:03x}-8{:03x}-{:012x}", high >> 32, (high >> 16) & 0xffff,
                     high & 0xfff, (low >> 48) & 0xfff, low & 0xffff'ffff'ffff);
}

std::string_view NameOfKeyType(item::Type type) {
  if (type == item::Type::kNumber) return "N";
  return type == item::Type::kBinary ? "B" : "S";
}

std::string_view NameOfProjection(item::ProjectionType type) {
  if (type == item::ProjectionType::kKeysOnly) return "KEYS_ONLY";
  return type == item::ProjectionType::kInclude ? "INCLUDE" : "ALL";
}

std::string_view NameOfStatus(IndexDescription::Status status) {
  if (status == IndexDescription::Status::kCreating) return "CREATING";
  return status == IndexDescription::Status::kDeleting ? "DELETING" : "ACTIVE";
}

std::string_view NameOfStatus(const TableDescription& table) {
  if (table.deleting) return "DELETING";
  if (table.restore && table.restore->in_progress) return "CREATING";
  return table.latest_stream && table.latest_stream->changing() ? "UPDATING" : "ACTIVE";
}

std::span<const item::KeyAttribute> SortKeyOf(const item::KeySchema& schema) {
  if (!schema.sort) return {};
  return {&*schema.sort, 1};
}

void WriteAttributeDefinitions(Writer& out, const TableDescription& table) {
  std::map<std::string_view, item::Type> types;
  const auto add = [&types](std::span<const item::KeyAttribute> keys) {
    for (const item::KeyAttribute& key : keys) types.emplace(key.name, key.type);
  };
  add({&table.definition.key_schema.partition, 1});
  add(SortKeyOf(table.definition.key_schema));
  for (const IndexDescription& index : table.indexes) {
    add(index.definition.schema.partition);
    add(index.definition.schema.sort);
  }
  out.Key("AttributeDefinitions").BeginArray();
  for (const auto& [name, type] : types) {
    out.BeginObject().Key("AttributeName").String(name);
    out.Key("AttributeType").String(NameOfKeyType(type)).EndObject();
  }
  out.EndArray();
}

void WriteKeySchema(Writer& out, std::span<const item::KeyAttribute> partition,
                    std::span<const item::KeyAttribute> sort) {
  const auto write = [&out](const item::KeyAttribute& key, std::string_view role) {
    out.BeginObject().Key("AttributeName").String(key.name).Key("KeyType").String(role).EndObject();
  };
  out.Key("KeySchema").BeginArray();
  for (const item::KeyAttribute& key : partition) write(key, "HASH");
  for (const item::KeyAttribute& key : sort) write(key, "RANGE");
  out.EndArray();
}

void WriteProjection(Writer& out, const item::IndexSchema& schema) {
  out.Key("Projection").BeginObject();
  out.Key("ProjectionType").String(NameOfProjection(schema.projection));
  if (!schema.non_key_attributes.empty()) {
    out.Key("NonKeyAttributes").BeginArray();
    for (const std::string& name : schema.non_key_attributes) out.String(name);
    out.EndArray();
  }
  out.EndObject();
}

// `history` is null for an index, whose changes of rate are not recorded.
void WriteProvision(Writer& out, const Throughput& rates, const TableDescription* history) {
  out.Key("ProvisionedThroughput").BeginObject();
  if (history != nullptr) {
    WriteTimeIfAny(out, "LastIncreaseDateTime", history->last_increase);
    WriteTimeIfAny(out, "LastDecreaseDateTime", history->last_decrease);
  }
  WriteCount(out, "NumberOfDecreasesToday", history != nullptr ? history->decreases_today : 0);
  WriteCount(out, "ReadCapacityUnits", rates.provisioned ? rates.read_units : 0);
  WriteCount(out, "WriteCapacityUnits", rates.provisioned ? rates.write_units : 0);
  out.EndObject();
}

void WriteWarmth(Writer& out, const WarmThroughput& warm) {
  out.Key("WarmThroughput").BeginObject();
  WriteCount(out, "ReadUnitsPerSecond", warm.read_units);
  WriteCount(out, "WriteUnitsPerSecond", warm.write_units);
  out.Key("Status").String("ACTIVE").EndObject();
}

void WriteIndexDescription(Writer& out, const IndexDescription& index, std::string_view table_arn) {
  const IndexDefinition& definition = index.definition;
  WriteIndexShape(out.BeginObject(), definition);
  out.Key("IndexArn").String(fmt::format("{}/index/{}", table_arn, definition.name));
  WriteCount(out, "IndexSizeBytes", index.size.bytes);
  WriteCount(out, "ItemCount", index.size.item_count);
  if (definition.global) {
    out.Key("IndexStatus").String(NameOfStatus(index.status));
    if (index.status == IndexDescription::Status::kCreating) out.Key("Backfilling").Boolean(true);
    WriteProvision(out, definition.throughput, nullptr);
    WriteCeilings(out, definition.throughput);
    WriteWarmth(out, definition.warm_throughput);
  }
  out.EndObject();
}

void WriteIndexes(Writer& out, const TableDescription& table, bool global, std::string_view arn) {
  const auto listed = [global](const IndexDescription& index) {
    return index.definition.global == global;
  };
  if (std::ranges::none_of(table.indexes, listed)) return;
  out.Key(global ? "GlobalSecondaryIndexes" : "LocalSecondaryIndexes").BeginArray();
  for (const IndexDescription& index : table.indexes) {
    if (listed(index)) WriteIndexDescription(out, index, arn);
  }
  out.EndArray();
}

void WriteBilling(Writer& out, const TableDescription& table, const RateChange& asked) {
  const TableDefinition& definition = table.definition;
  out.Key("BillingModeSummary").BeginObject().Key("BillingMode");
  out.String(definition.throughput.provisioned ? "PROVISIONED" : "PAY_PER_REQUEST");
  WriteTimeIfAny(out, "LastUpdateToPayPerRequestDateTime", table.on_demand_since);
  out.EndObject();
  WriteProvision(out, definition.throughput, &table);
  WriteCeilings(out, definition.throughput, asked);
  WriteWarmth(out, definition.warm_throughput);
  out.Key("TableClassSummary").BeginObject().Key("TableClass");
  out.String(definition.infrequent_access ? "STANDARD_INFREQUENT_ACCESS" : "STANDARD").EndObject();
}

void WriteRestoreSummary(Writer& out, const RestoreSummary& restore) {
  out.Key("RestoreSummary").BeginObject();
  out.Key("SourceBackupArn").String(TableArnOf(restore.backup_id));
  out.Key("SourceTableArn").String(TableArnOf(TableOfBackup(restore.backup_id)));
  out.Key("RestoreDateTime").Time(restore.backed_up);
  out.Key("RestoreInProgress").Boolean(restore.in_progress).EndObject();
}

}  // namespace

std::string TableArnOf(std::string_view resource) {
  return fmt::format("arn:aws:dynamodb:{}:{}:table/{}", kRegion, kAccount, resource);
}

void WriteTableIdentity(Writer& out, const TableDescription& table) {
  out.Key("TableName").String(table.definition.name);
  out.Key("TableArn")
      .String(TableArnOf(table.definition.name))
      .Key("TableId")
      .String(UuidOf(table));
}

void WriteIndexShape(Writer& out, const IndexDefinition& index) {
  out.Key("IndexName").String(index.name);
  WriteKeySchema(out, index.schema.partition, index.schema.sort);
  WriteProjection(out, index.schema);
}

void WriteCeilings(Writer& out, const Throughput& rates, const RateChange& asked) {
  const bool reads = rates.read_units != 0 || asked.max_read_units;
  const bool writes = rates.write_units != 0 || asked.max_write_units;
  if (rates.provisioned || (!reads && !writes)) return;
  const auto ceiling = [](uint64_t units) { return units == 0 ? -1 : static_cast<int64_t>(units); };
  out.Key("OnDemandThroughput").BeginObject();
  if (reads) out.Key("MaxReadRequestUnits").Integer(ceiling(rates.read_units));
  if (writes) out.Key("MaxWriteRequestUnits").Integer(ceiling(rates.write_units));
  out.EndObject();
}

void WriteTableKey(Writer& out, const item::KeySchema& schema) {
  WriteKeySchema(out, {&schema.partition, 1}, SortKeyOf(schema));
}

void WriteTable(Writer& out, const TableDescription& table, const RateChange& asked) {
  const TableDefinition& definition = table.definition;
  const std::string arn = TableArnOf(definition.name);
  WriteTableIdentity(out.BeginObject(), table);
  out.Key("TableStatus").String(NameOfStatus(table));
  out.Key("CreationDateTime").Time(table.created);
  WriteAttributeDefinitions(out, table);
  WriteTableKey(out, definition.key_schema);
  WriteCount(out, "TableSizeBytes", table.size.bytes);
  WriteCount(out, "ItemCount", table.size.item_count);
  WriteBilling(out, table, asked);
  WriteIndexes(out, table, /*global=*/false, arn);
  WriteIndexes(out, table, /*global=*/true, arn);
  if (table.latest_stream) WriteLatestStream(out, *table.latest_stream);
  if (table.restore) WriteRestoreSummary(out, *table.restore);
  out.Key("DeletionProtectionEnabled").Boolean(definition.deletion_protection).EndObject();
}

void WriteChangedTable(Writer& out, const TableDescription& table) {
  WriteTable(out.Key("TableDescription"), table);
}

}  // namespace roundel::router::dynamodb
