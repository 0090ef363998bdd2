// What a request does with items, in the terms of DynamoDB's condition keys.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/table.h"
#include "router/ops/items/requests.h"
#include "router/ops/recovery/requests.h"

namespace roundel::router {

struct ItemUse {
  // That of an operation which gives away whole items under any key.
  static ItemUse Everything() { return {.everything = true}; }

  void AddAttributes(const item::Item& item);
  void AddAttributes(const Expressions& trees);
  // For a write. The item that a failed condition returns counts as ALL_OLD.
  void Returns(ReturnValues wanted, bool item_on_condition_failure);

  // Each has a value for each attribute of the partition key. If there are none, it may be any.
  std::vector<item::List> partition_keys;
  // Those that the request mentions.
  std::set<std::string> attributes;
  // Empty if it returns no attributes.
  std::string_view select;
  std::vector<std::string_view> return_values;
  // Only for PartiQL's SELECT.
  std::optional<bool> full_table_scan;
  // It overrides the attributes and `select`.
  bool everything = false;
};

// These parse the request's expressions, which its handler will do again. So only a request that
// meets a policy about items pays for them.
absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const PutItemRequest& request);
absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const UpdateItemRequest& request);
absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const DeleteItemRequest& request);
absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const GetItemRequest& request);
absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const QueryRequest& request);
absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const ScanRequest& request);
absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const TableKeys& keys);
absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const WriteRequest& write);
absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const TransactGet& get);
absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const TransactWrite& write);
absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const ListItemVersionsRequest& request);

// The attributes of the partition key that a read goes by. None if there is no such index.
std::vector<item::KeyAttribute> PartitionKeyOf(const cluster::Table& table,
                                               const std::optional<std::string>& index_name);
// What dynamodb:Select is for a read that does not say.
std::string_view ImpliedSelect(bool projects, bool of_index = false);

}  // namespace roundel::router
