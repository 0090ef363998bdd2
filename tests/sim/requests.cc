#include "tests/sim/requests.h"

#include "base/check.h"
#include "router/errors.h"

namespace roundel::sim {

item::Item Key::AsItem() const { return {{"p", partition}, {"s", item::Number(sort)}}; }

Token Key::token() const { return item::TokenOf(item::EncodePartitionKey(partition)); }

router::CreateTableRequest Create(std::string table) {
  router::CreateTableRequest request;
  request.table.set_name(std::move(table));
  *request.table.mutable_partition_key() = StringKey("p");
  *request.table.mutable_sort_key() = NumberKey("s");
  return request;
}

router::CreateTableRequest CreateProvisioned(std::string table, uint64_t units) {
  router::CreateTableRequest request = Create(std::move(table));
  wire::Throughput& rates = *request.table.mutable_throughput();
  rates.set_provisioned(true);
  rates.set_read_units(units);
  rates.set_write_units(units);
  return request;
}

router::DeleteTableRequest DeleteTable(std::string table) {
  router::DeleteTableRequest request;
  request.set_table_name(std::move(table));
  return request;
}

router::UpdateTableRequest EnableStream(std::string table, wire::Stream::View view) {
  router::UpdateTableRequest request;
  request.change.set_table(std::move(table));
  request.change.set_enable_stream(view);
  return request;
}

router::UpdateTableRequest DisableStream(std::string table) {
  router::UpdateTableRequest request;
  request.change.set_table(std::move(table));
  request.change.set_disable_stream(true);
  return request;
}

v1::DecommissionNodeRequest Decommissioning(std::string address) {
  v1::DecommissionNodeRequest request;
  request.set_address(std::move(address));
  return request;
}

router::PutItemRequest Put(const Key& key, int64_t value, size_t padding) {
  router::PutItemRequest request{.table_name = key.table, .item = key.AsItem()};
  request.item.Put("v", item::Number(value));
  if (padding > 0) request.item.Put("padding", std::string(padding, '.'));
  return request;
}

router::PutItemRequest Swap(const Key& key, Value expected, int64_t value) {
  router::PutItemRequest request = Put(key, value);
  request.options.condition_expression = expected ? "v = :v" : "attribute_not_exists(v)";
  if (expected) request.options.substitutions.values.Put(":v", item::Number(*expected));
  return request;
}

router::DeleteItemRequest Delete(const Key& key) {
  return {.table_name = key.table, .key = key.AsItem()};
}

router::UpdateItemRequest Add(const Key& key, std::string request_id) {
  router::UpdateItemRequest request{.table_name = key.table, .key = key.AsItem()};
  request.update_expression = "ADD v :one";
  request.options.substitutions.values.Put(":one", item::Number(1));
  request.options.return_values = router::ReturnValues::kUpdatedNew;
  request.options.request_id = std::move(request_id);
  return request;
}

router::GetItemRequest Get(const Key& key) {
  return {.table_name = key.table, .key = key.AsItem(), .consistent_read = true};
}

router::QueryRequest Query(const Key& key) {
  router::QueryRequest request{.table_name = key.table, .key_condition_expression = "p = :p"};
  request.options.substitutions.values.Put(":p", key.partition);
  request.options.consistent_read = true;
  return request;
}

router::TransactWrite Credit(const Key& key, int64_t amount) {
  router::TransactWrite write{.kind = router::TransactWrite::Kind::kUpdate,
                              .table_name = key.table,
                              .item = key.AsItem(),
                              .update_expression = "ADD v :amount"};
  write.substitutions.values.Put(":amount", item::Number(amount));
  return write;
}

router::TransactWriteItemsRequest Transfer(const Key& from, const Key& to, int64_t amount) {
  router::TransactWrite debit = Credit(from, -amount);
  debit.condition_expression = "v >= :least";
  debit.substitutions.values.Put(":least", item::Number(amount));
  return {.writes = {debit, Credit(to, amount)}};
}

router::TransactGetItemsRequest GetAll(const std::vector<Key>& keys) {
  router::TransactGetItemsRequest request;
  for (const Key& key : keys) request.gets.push_back({key.table, key.AsItem()});
  return request;
}

wire::KeyAttribute StringKey(std::string name) {
  wire::KeyAttribute key;
  key.set_name(std::move(name));
  key.set_type(wire::KeyAttribute::STRING);
  return key;
}

wire::KeyAttribute NumberKey(std::string name) {
  wire::KeyAttribute key = StringKey(std::move(name));
  key.set_type(wire::KeyAttribute::NUMBER);
  return key;
}

wire::Index GlobalIndex(std::string name, wire::KeyAttribute partition,
                        wire::Index::Projection projection) {
  wire::Index index;
  index.set_name(std::move(name));
  index.set_global(true);
  *index.add_partition_key() = std::move(partition);
  *index.add_sort_key() = NumberKey("v");
  index.set_projection(projection);
  return index;
}

router::UpdateTableRequest AddIndex(std::string table, wire::Index index) {
  router::UpdateTableRequest request;
  request.change.set_table(std::move(table));
  *request.change.add_add_indexes() = std::move(index);
  return request;
}

router::UpdateTableRequest RemoveIndex(std::string table, std::string index) {
  router::UpdateTableRequest request;
  request.change.set_table(std::move(table));
  request.change.add_remove_indexes(std::move(index));
  return request;
}

Value ValueOf(const item::Item& item, std::string_view attribute) {
  const item::Value* value = item.Find(attribute);
  CHECK(value != nullptr && value->type() == item::Type::kNumber, "the item lacks its number");
  return std::stoll(value->As<item::Number>()->ToString());
}

bool OutcomeUnknown(const absl::Status& status) {
  return !status.ok() && router::DescribeError(status).outcome_unknown;
}

bool ConditionFailed(const absl::Status& status) {
  return router::DescribeError(status).name == "ConditionalCheckFailedException";
}

}  // namespace roundel::sim
