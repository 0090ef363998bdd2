// What PutItem, UpdateItem, DeleteItem, BatchWriteItem and TransactWriteItems share.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <vector>

#include "item/expression.h"
#include "router/ops/call_partition.h"

namespace roundel::router {

// Validates the options of a put or a delete, and parses the condition. Takes the substitutions.
absl::StatusOr<std::optional<item::Condition>> PrepareWholeItemWrite(WriteOptions& options);

// These check the key against the table. The item has passed item::ValidateItem.
absl::StatusOr<wire::Write> MakePut(const Table& table, const item::Item& item);
absl::StatusOr<wire::Write> MakeDelete(const Table& table, const item::Item& key);
absl::StatusOr<wire::Write> MakeUpdate(const Table& table, const item::Item& key,
                                       const item::Update& update);
// A write whose change is yet to be set.
absl::StatusOr<wire::Write> WriteTo(const Table& table, const item::Item& key);

// Nothing unless the table has a local index. Takes an encoded key.
std::optional<ItemCollection> CollectionOf(const wire::Reply& reply, const Table& table,
                                           std::string_view key);
// Keeps one for each partition key of each table.
void AddCollection(const std::optional<ItemCollection>& collection,
                   std::vector<ItemCollection>& collections);

// The response's attributes are the whole old or new item, if the options ask for any of it.
Answer<WriteResponse> SendWrite(Context context, const Table& table, wire::Write write,
                                const std::optional<item::Condition>& condition,
                                const WriteOptions& options);

}  // namespace roundel::router
