#include "router/ops/items/write.h"

#include <algorithm>
#include <utility>

#include "item/codec.h"
#include "item/expression_codec.h"
#include "item/key_condition.h"
#include "router/ops/items/key_use.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

wire::Write Addressed(const Table& table, const item::Item& item) {
  wire::Write write;
  write.set_table(table.entry.id());
  write.set_key(item::EncodeKey(table.schema, item));
  return write;
}

}  // namespace

absl::StatusOr<std::optional<item::Condition>> PrepareWholeItemWrite(WriteOptions& options) {
  RETURN_IF_ERROR(ValidateRequestId(options.request_id));
  if (options.return_values != ReturnValues::kNone &&
      options.return_values != ReturnValues::kAllOld) {
    return Invalid("ReturnValues can only be ALL_OLD or NONE");
  }
  ASSIGN_OR_RETURN(Expressions expressions,
                   ParseExpressions({.condition = options.condition_expression,
                                     .none_takes_values = "ConditionExpression is null"},
                                    std::move(options.substitutions), std::move(options.trees)));
  return std::move(expressions.condition);
}

absl::StatusOr<wire::Write> MakePut(const Table& table, const item::Item& item) {
  RETURN_IF_ERROR(item::ValidateKeyOfItem(table.schema, item));
  RETURN_IF_ERROR(CheckIndexKeys(table, item));
  wire::Write write = Addressed(table, item);
  write.mutable_put()->set_item(item::EncodeItem(item));
  // So that the node can charge for the item without decoding it.
  write.mutable_put()->set_size(static_cast<uint32_t>(item::ItemSize(item)));
  return write;
}

absl::StatusOr<wire::Write> MakeDelete(const Table& table, const item::Item& key) {
  ASSIGN_OR_RETURN(wire::Write write, WriteTo(table, key));
  write.mutable_erase();
  return write;
}

absl::StatusOr<wire::Write> MakeUpdate(const Table& table, const item::Item& key,
                                       const item::Update& update) {
  ASSIGN_OR_RETURN(wire::Write write, WriteTo(table, key));
  RETURN_IF_ERROR(item::CheckUpdateSparesKey(update, table.schema));
  RETURN_IF_ERROR(CheckIndexKeys(table, update));
  write.mutable_update()->set_key_item(item::EncodeItem(key));
  write.mutable_update()->set_expression(item::EncodeUpdate(update));
  return write;
}

absl::StatusOr<wire::Write> WriteTo(const Table& table, const item::Item& key) {
  RETURN_IF_ERROR(item::ValidateKey(table.schema, key));
  return Addressed(table, key);
}

std::optional<ItemCollection> CollectionOf(const wire::Reply& reply, const Table& table,
                                           std::string_view key) {
  if (!reply.has_collection_bytes()) return std::nullopt;
  item::Item partition_key = *item::DecodeKey(table.schema, key);
  partition_key.Erase(table.schema.sort->name);
  return ItemCollection{table.entry.name(), std::move(partition_key), reply.collection_bytes()};
}

void AddCollection(const std::optional<ItemCollection>& collection,
                   std::vector<ItemCollection>& collections) {
  if (!collection) return;
  std::erase_if(collections, [&](const ItemCollection& earlier) {
    return earlier.table_name == collection->table_name &&
           earlier.partition_key == collection->partition_key;
  });
  collections.push_back(*collection);
}

Answer<WriteResponse> SendWrite(Context context, const Table& table, wire::Write write,
                                const std::optional<item::Condition>& condition,
                                const WriteOptions& options) {
  const ReturnValues wanted = options.return_values;
  const bool wants_old = wanted == ReturnValues::kAllOld || wanted == ReturnValues::kUpdatedOld;
  const bool wants_new = wanted == ReturnValues::kAllNew || wanted == ReturnValues::kUpdatedNew;
  if (condition) write.set_condition(item::EncodeCondition(*condition));
  write.set_return_old(wants_old);
  write.set_return_new(wants_new);
  write.set_return_old_if_condition_fails(options.return_item_on_condition_failure);

  const std::string key = write.key();
  wire::Request request;
  request.set_request_id(options.request_id);
  request.set_first_attempt(context.first_attempt);
  request.set_from_loader(options.from_loader);
  request.set_wait_for_indexes(context.wait_for_indexes);
  *request.mutable_write() = std::move(write);
  CO_ASSIGN_OR_RETURN(
      const wire::Reply reply,
      co_await CallPartition(context, table, item::TokenOf(key), std::move(request)));

  WriteResponse response{.consumed = CostOf(reply, table),
                         .collection = CollectionOf(reply, table, key)};
  if (wants_new || (wants_old && reply.has_item())) {
    response.attributes.emplace(wants_new ? reply.new_item() : reply.item());
  }
  co_return response;
}

}  // namespace roundel::router
