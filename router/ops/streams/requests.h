// The requests and responses of the operations on streams. The fields mean what their namesakes in
// proto/roundel/v1 do.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "item/encoded.h"
#include "item/value.h"
#include "roundel/v1/stream.pb.h"
#include "roundel/wire/catalog.pb.h"

namespace roundel::router {

inline constexpr int64_t kMaxStreamsListed = 100;
inline constexpr int64_t kMaxShardsListed = 100;
inline constexpr int64_t kMaxRecordsRead = 1000;

struct StreamName {
  std::string table_name;
  std::string label;

  auto operator<=>(const StreamName&) const = default;
};

struct StreamSummary {
  StreamName name;
  wire::Stream entry;
};

// The name that users know the table by, which for a tombstone is not its own.
const std::string& PublicNameOf(const wire::Table& table);
StreamSummary SummaryOf(const wire::Table& table, const wire::Stream& stream);

struct StreamRecord {
  enum class Event : uint8_t { kInsert, kModify, kRemove };

  std::string event_id;
  Event event = Event::kInsert;
  std::string shard_id;
  uint64_t sequence_number = 0;
  WallTime written;
  item::Item key;
  std::optional<item::EncodedItem> old_image;
  std::optional<item::EncodedItem> new_image;
  uint64_t size_bytes = 0;
  bool expired = false;
};

struct ListStreamsResponse {
  std::vector<StreamSummary> streams;
  std::optional<StreamName> last_evaluated_stream;
};

struct ListStreamsRequest {
  std::optional<std::string> table_name;
  std::optional<StreamName> exclusive_start_stream;
  std::optional<int64_t> limit;
};

struct ShardDescription {
  std::string shard_id;
  uint64_t starting_sequence_number = 0;
  std::optional<uint64_t> ending_sequence_number;
  std::optional<std::string> parent_shard_id;
};

struct DescribeStreamResponse {
  StreamSummary stream;
  // For its key.
  wire::Table table;
  std::vector<ShardDescription> shards;
  std::optional<std::string> last_evaluated_shard_id;
};

struct DescribeStreamRequest {
  StreamName stream;
  std::optional<std::string> exclusive_start_shard_id;
  std::optional<int64_t> limit;
  // List only the shards that this one has split into.
  std::optional<std::string> parent_shard_id;
};

struct GetShardIteratorResponse {
  std::string shard_iterator;
};

struct GetShardIteratorRequest {
  enum class Type : uint8_t { kTrimHorizon, kLatest, kAtSequenceNumber, kAfterSequenceNumber };

  StreamName stream;
  std::string shard_id;
  Type type = Type::kTrimHorizon;
  std::optional<uint64_t> sequence_number;
};

struct GetRecordsResponse {
  std::vector<StreamRecord> records;
  std::optional<std::string> next_shard_iterator;
  wire::Stream::View view = wire::Stream::KEYS_ONLY;
};

struct GetRecordsRequest {
  std::string shard_iterator;
  std::optional<int64_t> limit;
};

using SubscribeRequest = v1::SubscribeRequest;
// Where the subscription starts. router/ops/streams/subscription.h goes on from there.
struct SubscribeResponse;

}  // namespace roundel::router
