#include <chrono>

#include "router/grpc/streams.h"
#include "router/grpc/tables.h"

namespace roundel::router::rpc {
namespace {

void Describe(const item::KeyAttribute& attribute, v1::KeyAttribute& out) {
  out.set_name(attribute.name);
  switch (attribute.type) {
    case item::Type::kNumber:
      out.set_type(v1::KEY_TYPE_NUMBER);
      break;
    case item::Type::kBinary:
      out.set_type(v1::KEY_TYPE_BINARY);
      break;
    default:
      out.set_type(v1::KEY_TYPE_STRING);
  }
}

void Describe(const Throughput& throughput, v1::Throughput& out) {
  out.set_billing_mode(throughput.provisioned ? v1::BILLING_MODE_PROVISIONED
                                              : v1::BILLING_MODE_ON_DEMAND);
  out.set_read_units(throughput.read_units);
  out.set_write_units(throughput.write_units);
}

v1::ProjectionType InApi(item::ProjectionType projection) {
  switch (projection) {
    case item::ProjectionType::kKeysOnly:
      return v1::PROJECTION_TYPE_KEYS_ONLY;
    case item::ProjectionType::kInclude:
      return v1::PROJECTION_TYPE_INCLUDE;
    default:
      return v1::PROJECTION_TYPE_ALL;
  }
}

v1::IndexStatus InApi(IndexDescription::Status status) {
  switch (status) {
    case IndexDescription::Status::kCreating:
      return v1::INDEX_STATUS_CREATING;
    case IndexDescription::Status::kDeleting:
      return v1::INDEX_STATUS_DELETING;
    default:
      return v1::INDEX_STATUS_ACTIVE;
  }
}

void Describe(const IndexDefinition& index, v1::Index& out) {
  const item::IndexSchema& schema = index.schema;
  out.set_index_name(index.name);
  out.set_kind(index.global ? v1::INDEX_KIND_GLOBAL : v1::INDEX_KIND_LOCAL);
  for (const item::KeyAttribute& key : schema.partition) Describe(key, *out.add_partition_key());
  for (const item::KeyAttribute& key : schema.sort) Describe(key, *out.add_sort_key());
  out.set_projection(InApi(schema.projection));
  for (const std::string& name : schema.non_key_attributes) out.add_non_key_attributes(name);
  if (index.global) Describe(index.throughput, *out.mutable_throughput());
}

void Describe(const IndexDescription& index, v1::IndexDescription& out) {
  Describe(index.definition, *out.mutable_index());
  out.set_status(InApi(index.status));
  out.set_backfill_progress(index.backfilled);
  out.set_item_count(index.size.item_count);
  out.set_size_bytes(index.size.bytes);
}

void Describe(const Consumption& consumption, v1::Consumption& out) {
  out.set_units_per_second(consumption.units_per_second);
  out.set_units(consumption.units);
  out.set_bytes(consumption.bytes);
  out.set_throttled_requests(consumption.throttled_requests);
}

void Describe(const BurstReserve& reserve, v1::BurstReserve& out) {
  out.set_units(reserve.units);
  out.set_max_units(reserve.max_units);
}

void Describe(const TableUsage& usage, v1::TableUsage& out) {
  Describe(usage.read, *out.mutable_read());
  Describe(usage.write, *out.mutable_write());
  Describe(usage.read_reserve, *out.mutable_read_reserve());
  Describe(usage.write_reserve, *out.mutable_write_reserve());
  for (const NodeUsage& node : usage.nodes) {
    v1::NodeUsage& part = *out.add_nodes();
    part.set_address(node.address);
    Describe(node.read, *part.mutable_read());
    Describe(node.write, *part.mutable_write());
  }
}

}  // namespace

void Fill(const TableDescription& table, v1::TableDescription& out) {
  const TableDefinition& definition = table.definition;
  out.set_table_name(definition.name);
  out.set_table_id(table.id.value);
  out.set_status(table.deleting ? v1::TABLE_STATUS_DELETING : v1::TABLE_STATUS_ACTIVE);
  if (table.restore && table.restore->in_progress) out.set_status(v1::TABLE_STATUS_CREATING);
  out.set_created_unix_millis(table.created.time_since_epoch() / 1ms);
  Describe(definition.key_schema.partition, *out.mutable_partition_key());
  if (definition.key_schema.sort) Describe(*definition.key_schema.sort, *out.mutable_sort_key());
  Describe(definition.throughput, *out.mutable_throughput());
  for (const IndexDescription& index : table.indexes) Describe(index, *out.add_indexes());
  out.set_deletion_protection(definition.deletion_protection);
  out.set_item_count(table.size.item_count);
  out.set_size_bytes(table.size.bytes);
  if (table.latest_stream) Fill(*table.latest_stream, *out.mutable_latest_stream());
  out.set_time_to_live_attribute(table.time_to_live_attribute);
  out.mutable_tags()->insert(definition.tags.begin(), definition.tags.end());
  out.set_infrequent_access(definition.infrequent_access);
}

void Fill(const TableDescription& table, v1::CreateTableResponse& out) {
  Fill(table, *out.mutable_table());
}

void Fill(const DescribeTableResponse& response, v1::DescribeTableResponse& out) {
  Fill(response.table, *out.mutable_table());
  Describe(response.usage, *out.mutable_usage());
  for (const auto& [name, usage] : response.index_usage) {
    Describe(usage, (*out.mutable_index_usage())[name]);
  }
}

void Fill(const ListTablesResponse& response, v1::ListTablesResponse& out) {
  for (const std::string& name : response.table_names) out.add_table_names(name);
  out.set_last_evaluated_table_name(response.last_evaluated_table_name.value_or(""));
}

void Fill(const TableDescription& table, v1::UpdateTableResponse& out) {
  Fill(table, *out.mutable_table());
}

void Fill(const TableDescription& table, v1::DeleteTableResponse& out) {
  Fill(table, *out.mutable_table());
}

}  // namespace roundel::router::rpc
