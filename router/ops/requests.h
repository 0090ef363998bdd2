// The requests and responses of every operation, which each front door translates to and from.
// A door checks only its own encoding; Router::Execute validates everything else. The fields mean
// what their namesakes in proto/roundel/v1 do.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/id.h"
#include "base/time.h"
#include "cluster/health.h"
#include "item/encoded.h"
#include "item/expression.h"
#include "item/index.h"
#include "item/key.h"
#include "item/placeholders.h"
#include "item/value.h"

namespace roundel::router {

struct IndexCapacity {
  std::string index_name;
  bool global = false;
  double units = 0;
  uint64_t bytes = 0;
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
};

struct WriteResponse {
  std::optional<item::EncodedItem> attributes;
  ConsumedCapacity consumed;
  // If the table has a local index.
  std::optional<ItemCollection> collection;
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
  std::optional<item::EncodedItem> item;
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
  static constexpr std::string_view kName = "BatchWriteItem";
  using Response = BatchWriteItemResponse;

  std::vector<WriteRequest> writes;
  std::string request_id;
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
  static constexpr std::string_view kName = "TransactWriteItems";
  using Response = TransactWriteItemsResponse;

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
  static constexpr std::string_view kName = "TransactGetItems";
  using Response = TransactGetItemsResponse;

  std::vector<TransactGet> gets;
};

// Tables

// Units a second. For an on-demand table these are ceilings, and zero is none.
struct Throughput {
  bool provisioned = false;
  uint64_t read_units = 0;
  uint64_t write_units = 0;
};

// Reported as it was set, and changes nothing. Zero is DynamoDB's default.
struct WarmThroughput {
  uint64_t read_units = 0;
  uint64_t write_units = 0;
};

using Tags = std::map<std::string, std::string>;

struct IndexDefinition {
  std::string name;
  bool global = false;
  item::IndexSchema schema;
  // These two are a global index's. Its billing mode must be its table's.
  Throughput throughput;
  WarmThroughput warm_throughput;
};

enum class StreamView : uint8_t { kKeysOnly, kNewImage, kOldImage, kNewAndOldImages };
enum class StreamStatus : uint8_t { kEnabled, kEnabling, kDisabling, kDisabled };

struct StreamName {
  std::string table_name;
  std::string label;

  auto operator<=>(const StreamName&) const = default;
};

struct StreamSummary {
  bool changing() const {
    return status == StreamStatus::kEnabling || status == StreamStatus::kDisabling;
  }

  StreamName name;
  StreamView view = StreamView::kKeysOnly;
  StreamStatus status = StreamStatus::kEnabled;
  WallTime created;
};

struct TableDefinition {
  std::string name;
  item::KeySchema key_schema;
  Throughput throughput;
  std::vector<IndexDefinition> indexes;
  bool deletion_protection = false;
  Tags tags;
  bool infrequent_access = false;
  WarmThroughput warm_throughput;
  std::optional<StreamView> stream_view;
};

// Only DescribeTable measures; it is zero in other descriptions.
struct Size {
  uint64_t item_count = 0;
  uint64_t bytes = 0;
};

struct IndexDescription {
  enum class Status : uint8_t { kActive, kCreating, kDeleting };

  IndexDefinition definition;
  Status status = Status::kActive;
  // From 0 to 1, while it is being created.
  double backfilled = 0;
  Size size;
};

// Where a restored table came from.
struct RestoreSummary {
  std::string backup_id;
  WallTime backed_up;
  bool in_progress = false;
};

struct TableDescription {
  // Without its indexes and its stream, which follow.
  TableDefinition definition;
  std::vector<IndexDescription> indexes;
  ClusterId cluster;
  TableId id;
  bool deleting = false;
  Size size;
  WallTime created;
  std::optional<WallTime> on_demand_since;
  std::optional<WallTime> last_increase;
  std::optional<WallTime> last_decrease;
  uint32_t decreases_today = 0;
  std::optional<StreamSummary> latest_stream;
  std::string time_to_live_attribute;
  std::optional<RestoreSummary> restore;
};

struct CreateTableRequest {
  static constexpr std::string_view kName = "CreateTable";
  using Response = TableDescription;

  TableDefinition table;
  std::string request_id;
};

// What is absent stays as it is.
struct RateChange {
  // These two only for a provisioned table.
  std::optional<uint64_t> read_units;
  std::optional<uint64_t> write_units;
  // These two only for an on-demand one. Zero is no ceiling.
  std::optional<uint64_t> max_read_units;
  std::optional<uint64_t> max_write_units;
  std::optional<uint64_t> warm_read_units;
  std::optional<uint64_t> warm_write_units;
};

struct IndexRateChange {
  std::string index_name;
  RateChange rates;
};

// All of it is done, or none.
struct UpdateTableRequest {
  static constexpr std::string_view kName = "UpdateTable";
  using Response = TableDescription;

  std::string table_name;
  // The billing mode.
  std::optional<bool> provisioned;
  RateChange rates;
  // Global ones.
  std::vector<IndexDefinition> add_indexes;
  std::vector<std::string> remove_indexes;
  std::vector<IndexRateChange> index_rates;
  std::optional<bool> deletion_protection;
  std::optional<bool> infrequent_access;
  Tags add_tags;
  std::vector<std::string> remove_tags;
  // At most one of these two.
  std::optional<StreamView> enable_stream;
  bool disable_stream = false;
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
  // Of each global index, by name.
  std::map<std::string, TableUsage> index_usage;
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

struct DecommissionNodeResponse {};

struct DecommissionNodeRequest {
  static constexpr std::string_view kName = "DecommissionNode";
  using Response = DecommissionNodeResponse;

  std::string address;
};

struct VerifyPartitionResponse {
  // It has no findings if the comparison is unfinished.
  wire::ScrubReport report;
  cluster::CatalogPtr catalog;
};

struct VerifyPartitionRequest {
  static constexpr std::string_view kName = "VerifyPartition";
  using Response = VerifyPartitionResponse;

  PartitionId partition;
  uint64_t log_index = 0;
};

struct FinishUpgradeResponse {
  uint32_t level = 0;
};

struct FinishUpgradeRequest {
  static constexpr std::string_view kName = "FinishUpgrade";
  using Response = FinishUpgradeResponse;
};

struct DescribeClusterRequest {
  static constexpr std::string_view kName = "DescribeCluster";
  using Response = cluster::Health;
};

}  // namespace roundel::router
