#include <algorithm>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "router/errors.h"
#include "router/ops/streams/bookmark.h"
#include "router/ops/streams/stream.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

absl::Status ValidateListStreams(const ListStreamsRequest& request) {
  Constraints constraints;
  constraints.CheckRange("limit", request.limit, 1, kMaxStreamsListed);
  if (request.table_name) constraints.CheckTableName("tableName", *request.table_name);
  return constraints.status();
}

// In the order of their ids.
absl::StatusOr<std::vector<const Shard*>> ShardsAskedFor(const Stream& stream,
                                                         const DescribeStreamRequest& request) {
  std::optional<ShardNumber> parent;
  if (request.parent_shard_id) {
    parent = ShardNumberIn(stream, *request.parent_shard_id);
    if (!parent || stream.FindShard(*parent) == nullptr) return ShardNotFound();
  }
  std::vector<const Shard*> shards = stream.shards();
  std::erase_if(shards, [&](const Shard* shard) {
    return (parent && shard->parent != *parent) ||
           ShardIdOf(stream, shard->number) <= request.exclusive_start_shard_id;
  });
  return shards;
}

Answer<ShardDescription> DescribeShard(Context context, const Stream& stream, const Shard& shard) {
  // A follower could take a closed shard for an open one.
  const ShardRead read{.shard = shard.number, .eventual = stream.entry->until() == 0};
  CO_ASSIGN_OR_RETURN(const wire::StreamPage page, co_await ReadShard(context, stream, read));
  uint64_t start = std::max({page.trimmed_below(), shard.start(), uint64_t{1}});
  ShardDescription description{ShardIdOf(stream, shard.number)};
  // A split shows as the shard's end only together with its children.
  if (stream.HasChildren(shard)) {
    description.ending_sequence_number = (shard.split_at * cluster::kRecordsPerEntry) - 1;
    start = std::min(start, *description.ending_sequence_number);
  } else if (page.closed() && !page.split()) {
    description.ending_sequence_number = std::max(page.end(), start + 1) - 1;
  }
  description.starting_sequence_number = start;
  if (stream.FindShard(shard.parent) != nullptr) {
    description.parent_shard_id = ShardIdOf(stream, shard.parent);
  }
  co_return std::move(description);
}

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

Answer<uint64_t> StartOf(Context context, const Stream& stream, ShardNumber shard,
                         const GetShardIteratorRequest& request) {
  ShardRead read{.shard = shard};
  if (request.type == IteratorType::kTrimHorizon) co_return read.position;
  if (const std::optional<uint64_t> number = request.sequence_number) {
    if (*number == 0 || *number == std::numeric_limits<uint64_t>::max()) co_return NotOfThisShard();
    read.position = *number + (request.type == IteratorType::kAfterSequenceNumber ? 1 : 0);
  }
  CO_ASSIGN_OR_RETURN(const wire::StreamPage page, co_await ReadShard(context, stream, read));
  if (request.type == IteratorType::kLatest) co_return page.end();
  if (read.position < stream.FindShard(shard)->start()) co_return NotOfThisShard();
  // It would pass over records that are yet to be written.
  if (!page.closed() && *request.sequence_number > page.end()) co_return NotOfThisShard();
  co_return read.position;
}

constexpr Duration kIteratorLifetime = 15min;

absl::Status InvalidIterator() { return Invalid("Invalid ShardIterator"); }

absl::StatusOr<Bookmark> IteratorOf(const GetRecordsRequest& request, WallTime now) {
  Constraints constraints;
  constraints.CheckRange("limit", request.limit, 1, kMaxRecordsRead);
  RETURN_IF_ERROR(constraints.status());
  std::optional<Bookmark> iterator = Bookmark::Decode(request.shard_iterator);
  if (!iterator || iterator->positions.size() != 1) return InvalidIterator();
  if (iterator->issued < now - kIteratorLifetime) return ExpiredIterator();
  return *std::move(iterator);
}

}  // namespace

Answer<ListStreamsResponse> Run(Context context, ListStreamsRequest request) {
  CO_RETURN_IF_ERROR(ValidateListStreams(request));
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));

  ListStreamsResponse response;
  std::vector<StreamSummary>& streams = response.streams;
  for (const Stream& stream : StreamsIn(catalog)) {
    if (request.table_name && stream.table_name() != *request.table_name) continue;
    if (!PermissionFor<ListStreamsRequest>(context).Lists(stream.table_name(), "stream/*"))
      continue;
    streams.push_back(stream.summary());
  }
  if (request.table_name && streams.empty() && catalog->FindTable(*request.table_name) == nullptr) {
    co_return TableNotFound(*request.table_name);
  }

  std::erase_if(streams, [&](const StreamSummary& stream) {
    return request.exclusive_start_stream && stream.name <= *request.exclusive_start_stream;
  });
  std::ranges::sort(streams, {}, &StreamSummary::name);
  if (const int64_t limit = request.limit.value_or(kMaxStreamsListed);
      std::ssize(streams) > limit) {
    streams.resize(limit);
    response.last_evaluated_stream = streams.back().name;
  }
  co_return std::move(response);
}

Answer<DescribeStreamResponse> Run(Context context, DescribeStreamRequest request) {
  Constraints constraints;
  constraints.CheckRange("limit", request.limit, 1, kMaxShardsListed);
  CO_RETURN_IF_ERROR(constraints.status());
  CO_ASSIGN_OR_RETURN(const Stream stream,
                      co_await FindStream(context, request.stream, /*confirm=*/true));
  DescribeStreamResponse response{stream.summary(), stream.table->entry};
  CO_ASSIGN_OR_RETURN(std::vector<const Shard*> listed, ShardsAskedFor(stream, request));
  if (const int64_t limit = request.limit.value_or(kMaxShardsListed); std::ssize(listed) > limit) {
    listed.resize(limit);
    response.last_evaluated_shard_id = ShardIdOf(stream, listed.back()->number);
  }
  std::vector<Answer<ShardDescription>> asks;
  asks.reserve(listed.size());
  for (const Shard* shard : listed) asks.push_back(DescribeShard(context, stream, *shard));
  std::vector<absl::StatusOr<ShardDescription>> shards = co_await WhenAll(std::move(asks));
  for (absl::StatusOr<ShardDescription>& shard : shards) {
    CO_ASSIGN_OR_RETURN(response.shards.emplace_back(), std::move(shard));
  }
  co_return std::move(response);
}

Answer<GetShardIteratorResponse> Run(Context context, GetShardIteratorRequest request) {
  CO_RETURN_IF_ERROR(ValidateGetShardIterator(request));
  CO_ASSIGN_OR_RETURN(Stream stream,
                      co_await FindStream(context, request.stream, /*confirm=*/false));
  const std::optional<ShardNumber> shard = ShardNumberIn(stream, request.shard_id);
  if (!shard) co_return ShardNotFound();
  CO_ASSIGN_OR_RETURN(stream, co_await FindStream(context, stream.id(), *shard));
  if (stream.FindShard(*shard) == nullptr) co_return ShardNotFound();

  Bookmark iterator{context.loop.WallClock(), stream.cluster(), stream.id()};
  CO_ASSIGN_OR_RETURN(const uint64_t start, co_await StartOf(context, stream, *shard, request));
  iterator.positions[*shard] = start;
  co_return GetShardIteratorResponse{iterator.Encode()};
}

Answer<GetRecordsResponse> Run(Context context, GetRecordsRequest request) {
  CO_ASSIGN_OR_RETURN(Bookmark iterator, IteratorOf(request, context.loop.WallClock()));
  CO_ASSIGN_OR_RETURN(const Stream stream,
                      co_await FindStream(context, iterator.stream, iterator.newest()));
  if (!iterator.IsIn(stream)) co_return InvalidIterator();
  // The refusal must not name the table, since an iterator can be made up.
  if (!PermissionFor<GetRecordsRequest>(context).Reading().Stream(stream).ok()) {
    co_return absl::PermissionDeniedError(
        "The caller is not authorized to perform: dynamodb:GetRecords on this iterator's stream");
  }

  const ShardRead read{.shard = iterator.positions.begin()->first,
                       .position = iterator.positions.begin()->second,
                       .limit = static_cast<uint32_t>(request.limit.value_or(kMaxRecordsRead))};
  CO_ASSIGN_OR_RETURN(const wire::StreamPage page, co_await ReadShard(context, stream, read));
  GetRecordsResponse response{.view = stream.entry->view()};
  CO_RETURN_IF_ERROR(AppendRecords(stream, read.shard, page, response.records));
  // A reader that finds a shard at its end, and no children, may take the stream to be over.
  const bool childless = page.split() && !stream.HasChildren(*stream.FindShard(read.shard));
  if (!IsLast(page) || childless) {
    iterator.issued = context.loop.WallClock();
    iterator.positions[read.shard] = PositionAfter(page, read.position);
    response.next_shard_iterator = iterator.Encode();
  }
  co_return std::move(response);
}

}  // namespace roundel::router
