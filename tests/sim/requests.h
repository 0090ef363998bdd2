// Requests on tables whose key is the string `p` and the number `s`, and whose items hold a number
// in `v`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "router/ops/operations.h"
#include "tests/sim/history.h"

namespace roundel::sim {

struct Key {
  std::string table;
  std::string partition;
  int sort = 0;

  item::Item AsItem() const;
  Token token() const;
};

router::CreateTableRequest Create(std::string table);
// For that many units of reads a second, and as many of writes.
router::CreateTableRequest CreateProvisioned(std::string table, uint64_t units);
router::DeleteTableRequest DeleteTable(std::string table);
router::UpdateTableRequest EnableStream(std::string table,
                                        wire::Stream::View view = wire::Stream::NEW_AND_OLD_IMAGES);
router::UpdateTableRequest DisableStream(std::string table);
v1::DecommissionNodeRequest Decommissioning(std::string address);

// `padding` makes the item that many bytes larger.
router::PutItemRequest Put(const Key& key, int64_t value, size_t padding = 0);
// A put on condition that the item holds `expected`.
router::PutItemRequest Swap(const Key& key, Value expected, int64_t value);
router::DeleteItemRequest Delete(const Key& key);
// Adds one, and asks for the sum.
router::UpdateItemRequest Add(const Key& key, std::string request_id = {});
// These two are strong. The query is for all items with the key's partition key.
router::GetItemRequest Get(const Key& key);
router::QueryRequest Query(const Key& key);

// Adds `amount` to the item, in a transaction.
router::TransactWrite Credit(const Key& key, int64_t amount);
// Fails its condition unless `from` holds that much.
router::TransactWriteItemsRequest Transfer(const Key& from, const Key& to, int64_t amount);
router::TransactGetItemsRequest GetAll(const std::vector<Key>& keys);

wire::KeyAttribute StringKey(std::string name);
wire::KeyAttribute NumberKey(std::string name);
// Keyed by that attribute, and then by `v`.
wire::Index GlobalIndex(std::string name, wire::KeyAttribute partition,
                        wire::Index::Projection projection = wire::Index::ALL);
router::UpdateTableRequest AddIndex(std::string table, wire::Index index);
router::UpdateTableRequest RemoveIndex(std::string table, std::string index);

Value ValueOf(const item::Item& item, std::string_view attribute = "v");
inline Value ValueOf(const std::optional<item::EncodedItem>& item,
                     std::string_view attribute = "v") {
  return item ? ValueOf(item->Decode(), attribute) : Value();
}

bool OutcomeUnknown(const absl::Status& status);
bool ConditionFailed(const absl::Status& status);

}  // namespace roundel::sim
