#include "router/dynamodb/item_operations.h"

#include <array>

namespace roundel::router::dynamodb {

std::span<const Operation> ItemOperations() {
  static constexpr auto kOperations = std::to_array<Operation>({
      {"GetItem", GetItem},
      {"PutItem", PutItem},
      {"UpdateItem", UpdateItem},
      {"DeleteItem", DeleteItem},
      {"Query", Query},
      {"Scan", Scan},
      {"BatchGetItem", BatchGetItem},
      {"BatchWriteItem", BatchWriteItem},
      {"TransactGetItems", TransactGetItems},
      {"TransactWriteItems", TransactWriteItems},
      {"ExecuteStatement", ExecuteStatement},
      {"BatchExecuteStatement", BatchExecuteStatement},
      {"ExecuteTransaction", ExecuteTransaction},
  });
  return kOperations;
}

}  // namespace roundel::router::dynamodb
