#include <algorithm>
#include <utility>
#include <vector>

#include "base/status.h"
#include "router/ops/stream.h"
#include "router/ops/table_entry.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

// In the order of their shard ids.
std::vector<PartitionId> ShardsAfter(const Stream& stream, std::string_view shard_id) {
  std::vector<PartitionId> partitions;
  for (const wire::Partition& partition : stream.catalog->cluster().ring()) {
    const PartitionId id{partition.id()};
    if (ShardIdOf(stream, id) > shard_id) partitions.push_back(id);
  }
  std::ranges::sort(partitions);
  return partitions;
}

Answer<ShardDescription> DescribeShard(Context context, const Stream& stream,
                                       PartitionId partition) {
  // A follower could take a closed shard for an open one.
  const ShardRead read{.partition = partition, .eventual = stream.entry->until() == 0};
  CO_ASSIGN_OR_RETURN(const wire::StreamPage page, co_await ReadShard(context, stream, read));
  const uint64_t start = std::max<uint64_t>(page.trimmed_below(), 1);
  ShardDescription shard{ShardIdOf(stream, partition), start};
  if (page.closed()) shard.ending_sequence_number = std::max(page.end(), start + 1) - 1;
  co_return std::move(shard);
}

}  // namespace

Answer<DescribeStreamResponse> Run(Context context, DescribeStreamRequest request) {
  Constraints constraints;
  constraints.CheckRange("limit", request.limit, 1, kMaxShardsListed);
  CO_RETURN_IF_ERROR(constraints.status());
  CO_ASSIGN_OR_RETURN(const Stream stream,
                      co_await FindStream(context, request.stream, /*confirm=*/true));
  DescribeStreamResponse response{SummaryOf(*stream.table, *stream.entry), stream.table->schema};
  if (request.parent_shard_id) {
    // Partitions do not split, so no shard has children.
    CO_RETURN_IF_ERROR(FindShard(stream, *request.parent_shard_id).status());
    co_return std::move(response);
  }

  std::vector<PartitionId> partitions =
      ShardsAfter(stream, request.exclusive_start_shard_id.value_or(""));
  if (const int64_t limit = request.limit.value_or(kMaxShardsListed);
      std::ssize(partitions) > limit) {
    partitions.resize(limit);
    response.last_evaluated_shard_id = ShardIdOf(stream, partitions.back());
  }
  std::vector<Answer<ShardDescription>> asks;
  asks.reserve(partitions.size());
  for (const PartitionId partition : partitions) {
    asks.push_back(DescribeShard(context, stream, partition));
  }
  std::vector<absl::StatusOr<ShardDescription>> shards = co_await WhenAll(std::move(asks));
  for (absl::StatusOr<ShardDescription>& shard : shards) {
    CO_ASSIGN_OR_RETURN(response.shards.emplace_back(), std::move(shard));
  }
  co_return std::move(response);
}

}  // namespace roundel::router
