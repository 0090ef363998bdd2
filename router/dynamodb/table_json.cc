#include "router/dynamodb/table_json.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <string>

#include "cluster/table.h"
#include "router/access/permission.h"

// The enums of the catalog have DynamoDB's names for their values.
namespace roundel::router::dynamodb {
namespace {

// Zero is never.
void WriteTimeIfAny(Writer& out, std::string_view key, int64_t unix_millis) {
  if (unix_millis != 0) out.Key(key).Time(unix_millis);
}

bool IsAllocating(const TableDescription& table, const wire::Index& index) {
  return cluster::IsAllocating(index, WallTime(std::chrono::microseconds(table.now_unix_micros)));
}

std::string_view NameOfStatus(const TableDescription& description) {
  const wire::Table& table = description.entry;
  if (table.deleting()) return "DELETING";
  if (table.restore().in_progress()) return "CREATING";
  for (const wire::Index& index : table.indexes()) {
    if (IsAllocating(description, index)) return "UPDATING";
  }
  const wire::Stream* stream = LatestStreamOf(table);
  return stream != nullptr && cluster::IsChanging(*stream) ? "UPDATING" : "ACTIVE";
}

void WriteKeyElement(Writer& out, const wire::KeyAttribute& key, std::string_view role) {
  out.BeginObject().Key("AttributeName").String(key.name()).Key("KeyType").String(role).EndObject();
}

void WriteVectorShape(Writer& out, const wire::Index& index) {
  const wire::Index::Vector& vector = index.vector();
  out.Key("VectorAttribute").BeginObject().Key("AttributeName").String(vector.attribute());
  out.EndObject().Key("Dimensions").Count(vector.dimensions());
  out.Key("DistanceFunction").String(wire::Index::Vector::Distance_Name(vector.distance()));
  if (index.partition_key().empty() && vector.filters().empty()) return;
  const auto write = [&out](const wire::KeyAttribute& key, std::string_view role) {
    out.BeginObject().Key("AttributeName").String(key.name());
    out.Key("SearchSchemaElementType").String(role).EndObject();
  };
  out.Key("SearchSchema").BeginArray();
  for (const wire::KeyAttribute& key : index.partition_key()) write(key, "HASH");
  for (const wire::KeyAttribute& key : vector.filters()) write(key, "INLINE_FILTER");
  out.EndArray();
}

std::string_view ListOfIndex(const wire::Index& index) {
  if (index.has_vector()) return "VectorIndexes";
  return index.global() ? "GlobalSecondaryIndexes" : "LocalSecondaryIndexes";
}

void WriteIndexShape(Writer& out, const wire::Index& index) {
  out.Key("IndexName").String(index.name());
  if (index.has_vector()) {
    WriteVectorShape(out, index);
  } else {
    out.Key("KeySchema").BeginArray();
    for (const wire::KeyAttribute& key : index.partition_key()) WriteKeyElement(out, key, "HASH");
    for (const wire::KeyAttribute& key : index.sort_key()) WriteKeyElement(out, key, "RANGE");
    out.EndArray();
  }
  out.Key("Projection").BeginObject();
  out.Key("ProjectionType").String(wire::Index::Projection_Name(index.projection()));
  if (!index.non_key_attributes().empty()) {
    out.Key("NonKeyAttributes").BeginArray();
    for (const std::string& name : index.non_key_attributes()) out.String(name);
    out.EndArray();
  }
  out.EndObject();
}

// Of a table or a global index. An index's changes of rate are not recorded, so its `history` is an
// empty table.
void WriteRates(Writer& out, const auto& owner, const wire::Table& history,
                const RateChange& asked) {
  const wire::Throughput& rates = owner.throughput();
  out.Key("ProvisionedThroughput").BeginObject();
  WriteTimeIfAny(out, "LastIncreaseDateTime", history.last_increase_unix_millis());
  WriteTimeIfAny(out, "LastDecreaseDateTime", history.last_decrease_unix_millis());
  out.Key("NumberOfDecreasesToday").Count(history.decreases());
  out.Key("ReadCapacityUnits").Count(rates.provisioned() ? rates.read_units() : 0);
  out.Key("WriteCapacityUnits").Count(rates.provisioned() ? rates.write_units() : 0).EndObject();
  WriteCeilings(out, rates, asked);
  out.Key("WarmThroughput").BeginObject();
  out.Key("ReadUnitsPerSecond").Count(owner.warm_throughput().read_units());
  out.Key("WriteUnitsPerSecond").Count(owner.warm_throughput().write_units());
  out.Key("Status").String("ACTIVE").EndObject();
}

void WriteIndexState(Writer& out, const TableDescription& table, const wire::Index& index) {
  out.Key("IndexArn").String(TableArnOf(table.entry.name() + "/index/" + index.name()));
  out.Key("IndexSizeBytes").Count(table.SizeOf(index).bytes);
  out.Key("ItemCount").Count(table.SizeOf(index).item_count);
  if (cluster::IsLocal(index)) return;
  out.Key("IndexStatus").String(wire::Index::State_Name(index.state()));
  if (index.state() == wire::Index::CREATING)
    out.Key("Backfilling").Boolean(!IsAllocating(table, index));
  if (index.global()) WriteRates(out, index, wire::Table(), RateChange());
}

void WriteBilling(Writer& out, const wire::Table& table, const RateChange& asked) {
  out.Key("BillingModeSummary").BeginObject().Key("BillingMode");
  out.String(table.throughput().provisioned() ? "PROVISIONED" : "PAY_PER_REQUEST");
  WriteTimeIfAny(out, "LastUpdateToPayPerRequestDateTime", table.on_demand_since_unix_millis());
  out.EndObject();
  WriteRates(out, table, table, asked);
  out.Key("TableClassSummary").BeginObject().Key("TableClass");
  out.String(table.infrequent_access() ? "STANDARD_INFREQUENT_ACCESS" : "STANDARD").EndObject();
}

void WriteLatestStream(Writer& out, const StreamSummary& stream) {
  const wire::Stream::State state = stream.entry.state();
  if (state == wire::Stream::ENABLED || state == wire::Stream::ENABLING) {
    WriteStreamSpecification(out.Key("StreamSpecification"), stream.entry);
  }
  out.Key("LatestStreamLabel").String(stream.name.label);
  out.Key("LatestStreamArn").String(ArnOf(stream.name));
}

// It may have been given as an ARN, an alias or an id.
std::string ArnOfKmsKey(std::string_view key) {
  if (key.starts_with("arn:")) return std::string(key);
  if (key.empty()) key = "alias/aws/dynamodb";
  return fmt::format("arn:aws:kms:{}:{}:{}{}", kRegion, kAccount,
                     key.starts_with("alias/") ? "" : "key/", key);
}

void WriteRestoreSummary(Writer& out, const wire::Restore& restore) {
  out.Key("RestoreSummary").BeginObject();
  if (!restore.has_time_unix_micros()) {
    out.Key("SourceBackupArn").String(TableArnOf(restore.backup_name()));
  }
  out.Key("SourceTableArn").String(TableArnOf(TableOfBackup(restore.backup_name())));
  out.Key("RestoreDateTime").Time(restore.backup_unix_millis());
  out.Key("RestoreInProgress").Boolean(restore.in_progress()).EndObject();
}

}  // namespace

std::string TableArnOf(std::string_view resource) {
  return policy::DynamoDbArn(fmt::format("table/{}", resource));
}

std::string ArnOf(const StreamName& stream) {
  return fmt::format("{}{}{}", TableArnOf(stream.table_name), kStreamInArn, stream.label);
}

// In the shape of a random UUID, whose marks take six bits.
std::string UuidOfTable(ClusterId cluster, uint64_t table) {
  const uint64_t high = cluster.value;
  const uint64_t low = table;
  return fmt::format("{:08x}-{:04x}-4{:03x}-8{:03x}-{:012x}", high >> 32, (high >> 16) & 0xffff,
                     high & 0xfff, (low >> 48) & 0xfff, low & 0xffff'ffff'ffff);
}

void WriteTableIdentity(Writer& out, const TableDescription& table) {
  out.Key("TableName").String(table.entry.name());
  out.Key("TableArn")
      .String(TableArnOf(table.entry.name()))
      .Key("TableId")
      .String(UuidOfTable(table.cluster, table.entry.id()));
}

void WriteAttributeDefinitions(Writer& out, const wire::Table& table) {
  std::map<std::string_view, wire::KeyAttribute::Type> types;
  const auto add = [&types](const wire::KeyAttribute& key) {
    types.emplace(key.name(), key.type());
  };
  add(table.partition_key());
  if (table.has_sort_key()) add(table.sort_key());
  for (const wire::Index& index : table.indexes()) {
    std::ranges::for_each(index.partition_key(), add);
    std::ranges::for_each(index.sort_key(), add);
    std::ranges::for_each(index.vector().filters(), add);
  }
  out.Key("AttributeDefinitions").BeginArray();
  for (const auto& [name, type] : types) {
    out.BeginObject().Key("AttributeName").String(name);
    out.Key("AttributeType").String(wire::KeyAttribute::Type_Name(type).substr(0, 1)).EndObject();
  }
  out.EndArray();
}

void WriteTableKey(Writer& out, const wire::Table& table) {
  WriteKeyElement(out.Key("KeySchema").BeginArray(), table.partition_key(), "HASH");
  if (table.has_sort_key()) WriteKeyElement(out, table.sort_key(), "RANGE");
  out.EndArray();
}

void WriteCeilings(Writer& out, const wire::Throughput& rates, const RateChange& asked) {
  const bool reads = rates.read_units() != 0 || asked.has_max_read_units();
  const bool writes = rates.write_units() != 0 || asked.has_max_write_units();
  if (rates.provisioned() || (!reads && !writes)) return;
  const auto ceiling = [](uint64_t units) { return units == 0 ? -1 : static_cast<int64_t>(units); };
  out.Key("OnDemandThroughput").BeginObject();
  if (reads) out.Key("MaxReadRequestUnits").Integer(ceiling(rates.read_units()));
  if (writes) out.Key("MaxWriteRequestUnits").Integer(ceiling(rates.write_units()));
  out.EndObject();
}

void WriteIndexes(Writer& out, const wire::Table& table,
                  absl::FunctionRef<void(const wire::Index&)> write_rest) {
  for (const std::string_view list :
       {"LocalSecondaryIndexes", "GlobalSecondaryIndexes", "VectorIndexes"}) {
    if (std::ranges::count(table.indexes(), list, ListOfIndex) == 0) continue;
    out.Key(list).BeginArray();
    for (const wire::Index& index : table.indexes()) {
      if (ListOfIndex(index) != list) continue;
      WriteIndexShape(out.BeginObject(), index);
      write_rest(index);
      out.EndObject();
    }
    out.EndArray();
  }
}

void WriteStreamSpecification(Writer& out, const wire::Stream& stream) {
  out.BeginObject().Key("StreamEnabled").Boolean(true);
  out.Key("StreamViewType").String(wire::Stream::View_Name(stream.view())).EndObject();
}

void WriteSseDescription(Writer& out, const wire::Table& table) {
  if (!table.encryption().required()) return;
  out.Key("SSEDescription").BeginObject().Key("Status").String("ENABLED");
  out.Key("SSEType").String("KMS");
  out.Key("KMSMasterKeyArn").String(ArnOfKmsKey(table.encryption().kms_key())).EndObject();
}

void WriteTable(Writer& out, const TableDescription& table, const RateChange& asked) {
  const wire::Table& entry = table.entry;
  WriteTableIdentity(out.BeginObject(), table);
  out.Key("TableStatus").String(NameOfStatus(table));
  out.Key("CreationDateTime").Time(entry.created_unix_millis());
  WriteAttributeDefinitions(out, entry);
  WriteTableKey(out, entry);
  out.Key("TableSizeBytes").Count(table.SizeOf(entry).bytes);
  out.Key("ItemCount").Count(table.SizeOf(entry).item_count);
  WriteBilling(out, entry, asked);
  WriteSseDescription(out, entry);
  WriteIndexes(out, entry, [&](const wire::Index& index) { WriteIndexState(out, table, index); });
  if (const wire::Stream* stream = LatestStreamOf(entry)) {
    WriteLatestStream(out, SummaryOf(entry, *stream));
  }
  if (entry.has_restore() && entry.restore().loader().empty()) {
    WriteRestoreSummary(out, entry.restore());
  }
  out.Key("DeletionProtectionEnabled").Boolean(entry.deletion_protection()).EndObject();
}

void WriteChangedTable(Writer& out, const TableDescription& table) {
  WriteTable(out.Key("TableDescription"), table);
}

}  // namespace roundel::router::dynamodb
