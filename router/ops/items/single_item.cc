// GetItem, PutItem, UpdateItem and DeleteItem.
#include <utility>

#include "item/evaluate.h"
#include "item/limits.h"
#include "item/validate.h"
#include "router/ops/items/key_use.h"
#include "router/ops/items/read.h"
#include "router/ops/items/write.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

// What the update puts into the item, whatever the item holds.
size_t BytesAssigned(const item::Update& update) {
  size_t bytes = 0;
  for (const auto& [verb, path, operand] : update.actions) {
    const auto* value = std::get_if<item::Value>(&operand);
    if (verb != item::Verb::kSet || value == nullptr) continue;
    const std::string* name =
        path.steps.empty() ? &path.attribute : std::get_if<std::string>(&path.steps.back());
    bytes += (name != nullptr ? name->size() : 0) + item::ValueSize(*value);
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
  if (expressions.update && BytesAssigned(*expressions.update) > item::kMaxItemBytes) {
    return item::UpdateTooLarge();
  }
  return expressions;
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
    co_return co_await SendWrite(context, table, std::move(write), expressions.condition,
                                 request.options);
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
