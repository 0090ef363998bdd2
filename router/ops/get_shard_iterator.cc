#include <limits>

#include "base/status.h"
#include "router/ops/bookmark.h"
#include "router/ops/stream.h"

namespace roundel::router {
namespace {

using IteratorType = GetShardIteratorRequest::Type;

absl::Status ValidateGetShardIterator(const GetShardIteratorRequest& request) {
  const bool needs_number = request.type == IteratorType::kAtSequenceNumber ||
                            request.type == IteratorType::kAfterSequenceNumber;
  if (needs_number == request.sequence_number.has_value()) return absl::OkStatus();
  return Invalid(
      "A SequenceNumber must be given with the iterator types AT_SEQUENCE_NUMBER and "
      "AFTER_SEQUENCE_NUMBER, and with no other");
}

absl::Status NotOfThisShard() { return Invalid("Invalid SequenceNumber for the shard"); }

Answer<uint64_t> StartOf(Context context, const Stream& stream, PartitionId partition,
                         const GetShardIteratorRequest& request) {
  ShardRead read{.partition = partition};
  if (request.type == IteratorType::kTrimHorizon) co_return read.position;
  if (const std::optional<uint64_t> number = request.sequence_number) {
    if (*number == 0 || *number == std::numeric_limits<uint64_t>::max()) co_return NotOfThisShard();
    read.position = *number + (request.type == IteratorType::kAfterSequenceNumber ? 1 : 0);
  }
  CO_ASSIGN_OR_RETURN(const wire::StreamPage page, co_await ReadShard(context, stream, read));
  if (request.type == IteratorType::kLatest) co_return page.end();
  // It would pass over records that are yet to be written.
  if (!page.closed() && *request.sequence_number > page.end()) co_return NotOfThisShard();
  co_return read.position;
}

}  // namespace

Answer<GetShardIteratorResponse> Run(Context context, GetShardIteratorRequest request) {
  CO_RETURN_IF_ERROR(ValidateGetShardIterator(request));
  CO_ASSIGN_OR_RETURN(const Stream stream,
                      co_await FindStream(context, request.stream, /*confirm=*/false));
  CO_ASSIGN_OR_RETURN(const PartitionId partition, FindShard(stream, request.shard_id));
  Bookmark iterator{context.loop.WallClock(), stream.cluster(), stream.id()};
  CO_ASSIGN_OR_RETURN(const uint64_t start, co_await StartOf(context, stream, partition, request));
  iterator.positions[partition] = start;
  co_return GetShardIteratorResponse{iterator.Encode()};
}

}  // namespace roundel::router
