// The requests and responses of the operations on items, which each door translates to and from.
// A door checks only its own encoding; the handler validates everything else, in the order that
// DynamoDB does. The fields mean what their namesakes in proto/roundel/v1 do.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "item/encoded.h"
#include "item/expression.h"
#include "item/key.h"
#include "item/placeholders.h"
#include "item/value.h"

namespace roundel::router {

struct IndexCapacity {
  std::string index_name;
  bool global = false;
  double units = 0;
  uint64_t bytes = 0;
  bool vector = false;
};

struct ConsumedCapacity {
  std::string table_name;
  // With those of the indexes.
  double units = 0;
  uint64_t bytes = 0;
  // Those that cost anything.
  std::vector<IndexCapacity> indexes;
};

// The items and local index entries under one partition key.
struct ItemCollection {
  std::string table_name;
  item::Item partition_key;
  uint64_t bytes = 0;
};

// A request's expressions as trees. A door that builds trees itself, as from DynamoDB's legacy
// parameters, passes them in a request's `trees` and gives no text for those.
struct Expressions {
  std::optional<item::KeyCondition> key_condition;
  std::optional<item::Update> update;
  std::optional<item::Condition> condition;
  std::optional<item::Condition> filter;
  std::optional<item::Projection> projection;
  // The value that each attribute must have.
  std::optional<item::Item> search_condition;
};

// ExpressionAttributeNames and ExpressionAttributeValues.
struct Substitutions {
  item::Placeholders::Names names;
  item::Map values;
};

// Single items

enum class ReturnValues : uint8_t { kNone, kAllOld, kUpdatedOld, kAllNew, kUpdatedNew };

// What the three writes of one item share.
struct WriteOptions {
  std::optional<std::string> condition_expression;
  Substitutions substitutions;
  ReturnValues return_values = ReturnValues::kNone;
  bool return_item_on_condition_failure = false;
  // Empty for none.
  std::string request_id;
  Expressions trees;
  bool from_loader = false;
};

struct WriteResponse {
  std::optional<item::EncodedItem> attributes;
  ConsumedCapacity consumed;
  // If the table has a local index.
  std::optional<ItemCollection> collection;
};

using PutItemResponse = WriteResponse;
using UpdateItemResponse = WriteResponse;
using DeleteItemResponse = WriteResponse;

struct PutItemRequest {
  std::string table_name;
  item::Item item;
  WriteOptions options;
};

struct UpdateItemRequest {
  std::string table_name;
  item::Item key;
  std::optional<std::string> update_expression;
  WriteOptions options;
  // If there is no such item, and the condition allows that, it succeeds and writes nothing.
  bool skip_if_missing = false;
  // The values inside functions count toward 400 KB, even those that the item will not hold.
  bool like_aws = false;
};

struct DeleteItemRequest {
  std::string table_name;
  item::Item key;
  WriteOptions options;
};

struct GetItemResponse {
  std::optional<item::EncodedItem> item;
  ConsumedCapacity consumed;
};

struct GetItemRequest {
  std::string table_name;
  item::Item key;
  bool consistent_read = false;
  std::optional<std::string> projection_expression;
  item::Placeholders::Names names;
  Expressions trees;
};

// Pages

enum class Select : uint8_t {
  kUnspecified,
  kAllAttributes,
  kAllProjectedAttributes,
  kSpecificAttributes,
  kCount,
};

// What Query and Scan share.
struct PageOptions {
  std::optional<std::string> index_name;
  std::optional<std::string> filter_expression;
  std::optional<std::string> projection_expression;
  Substitutions substitutions;
  bool consistent_read = false;
  Select select = Select::kUnspecified;
  std::optional<int64_t> limit;
  uint64_t offset = 0;
  std::optional<item::Item> exclusive_start_key;
  Expressions trees;
};

struct PageResponse {
  std::vector<item::EncodedItem> items;
  uint64_t count = 0;
  uint64_t scanned_count = 0;
  // The next page's exclusive_start_key and offset. There is no key on the last page.
  std::optional<item::Item> last_evaluated_key;
  uint64_t offset_left = 0;
  ConsumedCapacity consumed;
};

using QueryResponse = PageResponse;
using ScanResponse = PageResponse;

struct QueryRequest {
  std::string table_name;
  std::optional<std::string> key_condition_expression;
  bool backward = false;
  PageOptions options;
  // A key that no other can follow neither ends a page nor may start one, and the values for an
  // index's key count together toward a key's size.
  bool like_aws = false;
};

struct ScanRequest {
  std::string table_name;
  std::optional<int64_t> segment;
  std::optional<int64_t> total_segments;
  PageOptions options;
};

// Vectors

struct SearchResult {
  item::EncodedItem item;
  float score = 0;
};

struct SearchVectorsResponse {
  std::vector<SearchResult> results;
  uint64_t request_bytes = 0;
};

struct SearchVectorsRequest {
  std::string table_name;
  std::string index_name;
  std::vector<float> vector;
  int64_t top_k = 0;
  std::optional<std::string> condition_expression;
  std::optional<std::string> projection_expression;
  Substitutions substitutions;
};

// Batches

struct TableKeys {
  std::string table_name;
  std::vector<item::Item> keys;
  bool consistent_read = false;
  std::optional<std::string> projection_expression;
  item::Placeholders::Names names;
  Expressions trees;
};

struct TableItems {
  std::string table_name;
  std::vector<item::EncodedItem> items;
};

struct BatchGetItemResponse {
  std::vector<TableItems> tables;
  std::vector<TableKeys> unprocessed;
  Duration retry_after{};
  std::vector<ConsumedCapacity> consumed;
};

struct BatchGetItemRequest {
  std::vector<TableKeys> tables;
};

struct WriteRequest {
  enum class Kind : uint8_t { kPut, kDelete };

  std::string table_name;
  Kind kind = Kind::kPut;
  // For a delete, the key.
  item::Item item;
  // In place of `item`, for a put whose item is known to be valid. The items of a large batch would
  // take 200 MB as trees.
  std::optional<item::EncodedItem> encoded;
};

struct BatchWriteItemResponse {
  std::vector<WriteRequest> unprocessed;
  Duration retry_after{};
  std::vector<ConsumedCapacity> consumed;
  std::vector<ItemCollection> collections;
};

struct BatchWriteItemRequest {
  std::vector<WriteRequest> writes;
  std::string request_id;
  // Zero unless the writes are from the loader of this table.
  uint64_t loading_table_id = 0;
};

// Transactions

struct TransactWrite {
  enum class Kind : uint8_t { kPut, kUpdate, kDelete, kConditionCheck };

  Kind kind = Kind::kPut;
  std::string table_name;
  // For all but a put, the key.
  item::Item item;
  std::optional<std::string> update_expression;
  std::optional<std::string> condition_expression;
  Substitutions substitutions;
  bool return_item_on_condition_failure = false;
  Expressions trees;
};

struct TransactWriteItemsResponse {
  // By table.
  std::vector<ConsumedCapacity> consumed;
  std::vector<ItemCollection> collections;
  // The token had been committed before, so `consumed` is in read units.
  bool replayed = false;
};

struct TransactWriteItemsRequest {
  std::vector<TransactWrite> writes;
  // Empty for none. Like a request id, it may have 128 bytes.
  std::string client_request_token;
};

struct TransactGet {
  std::string table_name;
  item::Item key;
  std::optional<std::string> projection_expression;
  item::Placeholders::Names names;
};

struct TransactGetItemsResponse {
  // One for each get.
  std::vector<std::optional<item::EncodedItem>> items;
  std::vector<ConsumedCapacity> consumed;
};

struct TransactGetItemsRequest {
  std::vector<TransactGet> gets;
};

}  // namespace roundel::router
