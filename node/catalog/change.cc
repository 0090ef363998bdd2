#include "node/catalog/change.h"

#include "node/replica/call.h"

namespace roundel::node {
namespace {

wire::Reply Changed(wire::Table table) {
  wire::Reply reply;
  *reply.mutable_table() = std::move(table);
  return reply;
}

wire::Reply CreateTable(wire::Table table, size_t table_count, WallTime now, CatalogEdit& edit) {
  if (edit.FindTable(table.name())) return ReplyOf(wire::TABLE_EXISTS);
  if (table_count >= kMaxTables) {
    return ReplyOf(wire::INVALID, fmt::format("A cluster holds at most {} tables", kMaxTables));
  }
  table.set_id(edit.NewId());
  table.clear_version();
  table.set_created_unix_millis(
      std::chrono::floor<std::chrono::milliseconds>(now.time_since_epoch()).count());
  edit.PutTable(table);
  return Changed(std::move(table));
}

wire::Reply SetThroughput(const wire::CatalogChange::SetThroughput& change, CatalogEdit& edit) {
  std::optional<wire::Table> table = edit.FindTable(change.table());
  if (!table || table->deleting()) return ReplyOf(wire::NO_SUCH_TABLE);
  *table->mutable_throughput() = change.throughput();
  edit.PutTable(*table);
  return Changed(*std::move(table));
}

wire::Reply DeleteTable(const std::string& name, CatalogEdit& edit) {
  std::optional<wire::Table> table = edit.FindTable(name);
  if (!table) return ReplyOf(wire::NO_SUCH_TABLE);
  if (!table->deleting()) {
    table->set_deleting(true);
    edit.RaiseFence();
    edit.PutTable(*table);
  }
  return Changed(*std::move(table));
}

wire::Reply SetSettings(const wire::Settings& settings, CatalogEdit& edit) {
  if (settings.read_unit_bytes() == 0) return ReplyOf(wire::INVALID, "A read unit cannot be empty");
  wire::Cluster cluster = edit.cluster();
  *cluster.mutable_settings() = settings;
  edit.PutCluster(cluster);
  return {};
}

}  // namespace

wire::Reply EvaluateChange(const wire::CatalogChange& change, size_t table_count, WallTime now,
                           CatalogEdit& edit) {
  switch (change.kind_case()) {
    case wire::CatalogChange::kCreateTable:
      return CreateTable(change.create_table(), table_count, now, edit);
    case wire::CatalogChange::kSetThroughput:
      return SetThroughput(change.set_throughput(), edit);
    case wire::CatalogChange::kDeleteTable:
      return DeleteTable(change.delete_table(), edit);
    case wire::CatalogChange::kSetSettings:
      return SetSettings(change.set_settings(), edit);
    case wire::CatalogChange::KIND_NOT_SET:
      break;
  }
  return ReplyOf(wire::INVALID, "this node's release does not support the change");
}

}  // namespace roundel::node
