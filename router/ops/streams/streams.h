// The operations on streams. The fields mean what their namesakes in proto/roundel/v1 do.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "router/ops/operations.h"

namespace roundel::router {

inline constexpr int64_t kMaxStreamsListed = 100;
inline constexpr int64_t kMaxShardsListed = 100;
inline constexpr int64_t kMaxRecordsRead = 1000;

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
  using Response = ListStreamsResponse;

  std::optional<std::string> table_name;
  std::optional<StreamName> exclusive_start_stream;
  std::optional<int64_t> limit;
};

struct ShardDescription {
  std::string shard_id;
  uint64_t starting_sequence_number = 0;
  std::optional<uint64_t> ending_sequence_number;
};

struct DescribeStreamResponse {
  StreamSummary stream;
  item::KeySchema key_schema;
  std::vector<ShardDescription> shards;
  std::optional<std::string> last_evaluated_shard_id;
};

struct DescribeStreamRequest {
  using Response = DescribeStreamResponse;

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
  using Response = GetShardIteratorResponse;
  enum class Type : uint8_t { kTrimHorizon, kLatest, kAtSequenceNumber, kAfterSequenceNumber };

  StreamName stream;
  std::string shard_id;
  Type type = Type::kTrimHorizon;
  std::optional<uint64_t> sequence_number;
};

struct GetRecordsResponse {
  std::vector<StreamRecord> records;
  std::optional<std::string> next_shard_iterator;
  StreamView view = StreamView::kKeysOnly;
};

struct GetRecordsRequest {
  using Response = GetRecordsResponse;

  std::string shard_iterator;
  std::optional<int64_t> limit;
};

Answer<ListStreamsResponse> Run(Context context, ListStreamsRequest request);
Answer<DescribeStreamResponse> Run(Context context, DescribeStreamRequest request);
Answer<GetShardIteratorResponse> Run(Context context, GetShardIteratorRequest request);
Answer<GetRecordsResponse> Run(Context context, GetRecordsRequest request);

}  // namespace roundel::router
