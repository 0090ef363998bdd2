// GetItem, PutItem, UpdateItem and DeleteItem.
#include <utility>

#include "item/evaluate.h"
#include "item/limits.h"
#include "item/validate.h"
#include "router/errors.h"
#include "router/ops/items/key_use.h"
#include "router/ops/items/read.h"
#include "router/ops/items/write.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

size_t BytesOfValuesIn(const item::Operand& operand) {
  if (const auto* value = std::get_if<item::Value>(&operand)) return item::ValueSize(*value);
  size_t bytes = 0;
  if (const auto* call = std::get_if<item::Call>(&operand)) {
    for (const item::Operand& argument : call->arguments) bytes += BytesOfValuesIn(argument);
  }
  return bytes;
}

// What the update puts into the item, whatever the item holds. AWS adds what it might put there.
size_t BytesAssigned(const item::Update& update, bool like_aws) {
  size_t bytes = 0;
  for (const auto& [verb, path, operand] : update.actions) {
    if (verb != item::Verb::kSet) continue;
    if (!like_aws && !std::holds_alternative<item::Value>(operand)) continue;
    const std::string* name =
        path.steps.empty() ? &path.attribute : std::get_if<std::string>(&path.steps.back());
    bytes += (name != nullptr ? name->size() : 0) + BytesOfValuesIn(operand);
  }
  return bytes;
}

absl::StatusOr<Expressions> PrepareUpdate(UpdateItemRequest& request) {
  RETURN_IF_ERROR(ValidateTableName(request.table_name));
  RETURN_IF_ERROR(ValidateRequestId(request.options.request_id));
  ASSIGN_OR_RETURN(
      Expressions expressions,
      ParseExpressions({.update = request.update_expression,
                        .condition = request.options.condition_expression,
                        .none_takes_values = "UpdateExpression and ConditionExpression are null"},
                       std::move(request.options.substitutions), std::move(request.options.trees)));
  if (expressions.update &&
      BytesAssigned(*expressions.update, request.like_aws) > item::kMaxItemBytes) {
    return item::UpdateTooLarge();
  }
  return expressions;
}

// For a condition that a missing item satisfies. The write is sent on the further condition that
// the item exists, so a failure that brings no item is the case to skip.
Answer<WriteResponse> SendWriteIfPresent(Context context, const Table& table, wire::Write write,
                                         const std::optional<item::Condition>& condition,
                                         WriteOptions options) {
  const bool wants_item = options.return_item_on_condition_failure;
  std::optional<item::Condition> guard = item::Condition{item::Operator::kExists};
  guard->operands.emplace_back(item::Path{table.schema.partition.name});
  if (condition) {
    guard = item::Condition{item::Operator::kAnd, {}, {*guard, *condition}};
    options.return_item_on_condition_failure = true;
  }
  absl::StatusOr<WriteResponse> response =
      co_await SendWrite(context, table, std::move(write), guard, options);
  if (!absl::IsFailedPrecondition(response.status())) co_return response;
  Error failure = DescribeError(response.status());
  if (failure.consumed && !failure.item) {
    co_return WriteResponse{.consumed = *std::move(failure.consumed)};
  }
  if (wants_item || !failure.item) co_return response;
  wire::Reply without_item;
  without_item.set_outcome(wire::CONDITION_FAILED);
  co_return StatusOf(without_item, table.entry);
}

void KeepUpdated(const item::Update& update, std::optional<item::EncodedItem>& attributes) {
  if (!attributes) return;
  attributes.emplace(item::Project(item::UpdatedPaths(update), attributes->Decode()));
  if (attributes->empty()) attributes.reset();
}

}  // namespace

Answer<GetItemResponse> Run(Context context, GetItemRequest request) {
  CO_RETURN_IF_ERROR(ValidateTableName(request.table_name));
  CO_ASSIGN_OR_RETURN(const ReadOptions options,
                      PrepareRead(request.consistent_read, request.projection_expression,
                                  std::move(request.names), std::move(request.trees)));

  const auto attempt = [&](const cluster::Catalog& catalog) -> Answer<GetItemResponse> {
    CO_ASSIGN_OR_RETURN(const Table& table, FindTable(catalog, request.table_name));
    CO_RETURN_IF_ERROR(item::ValidateKey(table.schema, request.key));
    if (options.projection) CO_RETURN_IF_ERROR(CheckKeyPaths(table, *options.projection));
    std::string key = item::EncodeKey(table.schema, request.key);
    co_return co_await ReadItem(context, table, std::move(key), options);
  };
  co_return co_await WithCatalog(context, attempt);
}

Answer<WriteResponse> Run(Context context, PutItemRequest request) {
  CO_RETURN_IF_ERROR(ValidateTableName(request.table_name));
  CO_RETURN_IF_ERROR(item::ValidateItem(request.item));
  CO_ASSIGN_OR_RETURN(const auto condition, PrepareWholeItemWrite(request.options));

  const auto attempt = [&](const cluster::Catalog& catalog) -> Answer<WriteResponse> {
    CO_ASSIGN_OR_RETURN(const Table& table, FindTable(catalog, request.table_name));
    CO_ASSIGN_OR_RETURN(wire::Write write, MakePut(table, request.item));
    co_return co_await SendWrite(context, table, std::move(write), condition, request.options);
  };
  co_return co_await WithCatalog(context, attempt);
}

Answer<WriteResponse> Run(Context context, UpdateItemRequest request) {
  CO_ASSIGN_OR_RETURN(Expressions expressions, PrepareUpdate(request));
  const item::Update update = std::move(expressions.update).value_or(item::Update());

  const auto attempt = [&](const cluster::Catalog& catalog) -> Answer<WriteResponse> {
    CO_ASSIGN_OR_RETURN(const Table& table, FindTable(catalog, request.table_name));
    CO_ASSIGN_OR_RETURN(wire::Write write, MakeUpdate(table, request.key, update));
    const std::optional<item::Condition>& condition = expressions.condition;
    if (request.skip_if_missing && (!condition || item::Matches(*condition, item::Item()))) {
      co_return co_await SendWriteIfPresent(context, table, std::move(write), condition,
                                            request.options);
    }
    co_return co_await SendWrite(context, table, std::move(write), condition, request.options);
  };
  CO_ASSIGN_OR_RETURN(WriteResponse response, co_await WithCatalog(context, attempt));

  const ReturnValues wanted = request.options.return_values;
  if (wanted == ReturnValues::kUpdatedOld || wanted == ReturnValues::kUpdatedNew) {
    KeepUpdated(update, response.attributes);
  }
  co_return response;
}

Answer<WriteResponse> Run(Context context, DeleteItemRequest request) {
  CO_RETURN_IF_ERROR(ValidateTableName(request.table_name));
  CO_ASSIGN_OR_RETURN(const auto condition, PrepareWholeItemWrite(request.options));

  const auto attempt = [&](const cluster::Catalog& catalog) -> Answer<WriteResponse> {
    CO_ASSIGN_OR_RETURN(const Table& table, FindTable(catalog, request.table_name));
    CO_ASSIGN_OR_RETURN(wire::Write write, MakeDelete(table, request.key));
    co_return co_await SendWrite(context, table, std::move(write), condition, request.options);
  };
  co_return co_await WithCatalog(context, attempt);
}

}  // namespace roundel::router
