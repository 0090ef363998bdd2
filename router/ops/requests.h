// The requests and responses of every operation, which each front door translates to and from.
// A door checks only its own encoding; Router::Execute validates everything else. The fields mean
// what their namesakes in proto/roundel/v1 do.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/id.h"
#include "base/time.h"
#include "cluster/health.h"
#include "item/key.h"
#include "item/placeholders.h"
#include "item/value.h"

namespace roundel::router {

struct ConsumedCapacity {
  std::string table_name;
  double units = 0;
  uint64_t bytes = 0;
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
};

struct WriteResponse {
  std::optional<item::Item> attributes;
  ConsumedCapacity consumed;
};

struct PutItemRequest {
  static constexpr std::string_view kName = "PutItem";
  using Response = WriteResponse;

  std::string table_name;
  item::Item item;
  WriteOptions options;
};

struct UpdateItemRequest {
  static constexpr std::string_view kName = "UpdateItem";
  using Response = WriteResponse;

  std::string table_name;
  item::Item key;
  std::optional<std::string> update_expression;
  WriteOptions options;
};

struct DeleteItemRequest {
  static constexpr std::string_view kName = "DeleteItem";
  using Response = WriteResponse;

  std::string table_name;
  item::Item key;
  WriteOptions options;
};

struct GetItemResponse {
  std::optional<item::Item> item;
  ConsumedCapacity consumed;
};

struct GetItemRequest {
  static constexpr std::string_view kName = "GetItem";
  using Response = GetItemResponse;

  std::string table_name;
  item::Item key;
  bool consistent_read = false;
  std::optional<std::string> projection_expression;
  item::Placeholders::Names names;
};

// Pages

enum class Select : uint8_t { kUnspecified, kAllAttributes, kSpecificAttributes, kCount };

// What Query and Scan share.
struct PageOptions {
  std::optional<std::string> filter_expression;
  std::optional<std::string> projection_expression;
  Substitutions substitutions;
  bool consistent_read = false;
  Select select = Select::kUnspecified;
  std::optional<int64_t> limit;
  uint64_t offset = 0;
  std::optional<item::Item> exclusive_start_key;
};

struct PageResponse {
  std::vector<item::Item> items;
  uint64_t count = 0;
  uint64_t scanned_count = 0;
  // The next page's exclusive_start_key and offset. There is no key on the last page.
  std::optional<item::Item> last_evaluated_key;
  uint64_t offset_left = 0;
  ConsumedCapacity consumed;
};

struct QueryRequest {
  static constexpr std::string_view kName = "Query";
  using Response = PageResponse;

  std::string table_name;
  std::optional<std::string> key_condition_expression;
  bool backward = false;
  PageOptions options;
};

struct ScanRequest {
  static constexpr std::string_view kName = "Scan";
  using Response = PageResponse;

  std::string table_name;
  std::optional<int64_t> segment;
  std::optional<int64_t> total_segments;
  PageOptions options;
};

// Batches

struct TableKeys {
  std::string table_name;
  std::vector<item::Item> keys;
  bool consistent_read = false;
  std::optional<std::string> projection_expression;
  item::Placeholders::Names names;
};

struct TableItems {
  std::string table_name;
  std::vector<item::Item> items;
};

struct BatchGetItemResponse {
  std::vector<TableItems> tables;
  std::vector<TableKeys> unprocessed;
  Duration retry_after{};
  std::vector<ConsumedCapacity> consumed;
};

struct BatchGetItemRequest {
  static constexpr std::string_view kName = "BatchGetItem";
  using Response = BatchGetItemResponse;

  std::vector<TableKeys> tables;
};

struct WriteRequest {
  enum class Kind : uint8_t { kPut, kDelete };

  std::string table_name;
  Kind kind = Kind::kPut;
  // For a delete, the key.
  item::Item item;
};

struct BatchWriteItemResponse {
  std::vector<WriteRequest> unprocessed;
  Duration retry_after{};
  std::vector<ConsumedCapacity> consumed;
};

struct BatchWriteItemRequest {
  static constexpr std::string_view kName = "BatchWriteItem";
  using Response = BatchWriteItemResponse;

  std::vector<WriteRequest> writes;
  std::string request_id;
};

// Tables

struct Throughput {
  bool provisioned = false;
  uint64_t read_units = 0;
  uint64_t write_units = 0;
};

struct TableDescription {
  std::string name;
  TableId id;
  bool deleting = false;
  WallTime created;
  item::KeySchema key_schema;
  Throughput throughput;
};

struct CreateTableRequest {
  static constexpr std::string_view kName = "CreateTable";
  using Response = TableDescription;

  std::string table_name;
  item::KeySchema key_schema;
  Throughput throughput;
  std::string request_id;
};

struct UpdateTableRequest {
  static constexpr std::string_view kName = "UpdateTable";
  using Response = TableDescription;

  std::string table_name;
  std::optional<Throughput> throughput;
  std::string request_id;
};

struct DeleteTableRequest {
  static constexpr std::string_view kName = "DeleteTable";
  using Response = TableDescription;

  std::string table_name;
  std::string request_id;
};

struct Consumption {
  double units_per_second = 0;
  double units = 0;
  uint64_t bytes = 0;
  uint64_t throttled_requests = 0;
};

struct BurstReserve {
  double units = 0;
  double max_units = 0;
};

struct NodeUsage {
  std::string address;
  Consumption read;
  Consumption write;
};

struct TableUsage {
  Consumption read;
  Consumption write;
  BurstReserve read_reserve;
  BurstReserve write_reserve;
  std::vector<NodeUsage> nodes;
};

struct DescribeTableResponse {
  TableDescription table;
  TableUsage usage;
};

struct DescribeTableRequest {
  static constexpr std::string_view kName = "DescribeTable";
  using Response = DescribeTableResponse;

  std::string table_name;
};

struct ListTablesResponse {
  std::vector<std::string> table_names;
  std::optional<std::string> last_evaluated_table_name;
};

struct ListTablesRequest {
  static constexpr std::string_view kName = "ListTables";
  using Response = ListTablesResponse;

  std::optional<std::string> exclusive_start_table_name;
  std::optional<int64_t> limit;
};

struct DescribeClusterRequest {
  static constexpr std::string_view kName = "DescribeCluster";
  using Response = cluster::Health;
};

}  // namespace roundel::router
