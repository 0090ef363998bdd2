#include "tests/sim/requests.h"

#include "base/check.h"
#include "router/errors.h"

namespace roundel::sim {

item::Item Key::AsItem() const { return {{"p", partition}, {"s", item::Number(sort)}}; }

Token Key::token() const { return item::TokenOf(item::EncodePartitionKey(partition)); }

router::CreateTableRequest Create(std::string table, router::Throughput throughput) {
  router::CreateTableRequest request;
  request.table.name = std::move(table);
  request.table.key_schema.partition = {"p", item::Type::kString};
  request.table.key_schema.sort = {"s", item::Type::kNumber};
  request.table.throughput = throughput;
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

router::IndexDefinition GlobalIndex(std::string name, item::KeyAttribute partition,
                                    item::ProjectionType projection) {
  router::IndexDefinition index{.name = std::move(name), .global = true};
  index.schema.partition.push_back(std::move(partition));
  index.schema.sort.push_back({"v", item::Type::kNumber});
  index.schema.projection = projection;
  return index;
}

router::UpdateTableRequest AddIndex(std::string table, router::IndexDefinition index) {
  return {.table_name = std::move(table), .add_indexes = {std::move(index)}};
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
