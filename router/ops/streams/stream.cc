#include "router/ops/streams/stream.h"

#include <absl/time/time.h>
#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "base/bytes.h"
#include "base/status.h"
#include "cluster/streams.h"
#include "item/messages.h"
#include "router/errors.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

static_assert(static_cast<int>(StreamRecord::Event::kModify) == wire::StreamRecord::MODIFY &&
              static_cast<int>(StreamRecord::Event::kRemove) == wire::StreamRecord::REMOVE);

absl::Status StreamNotFound() {
  return absl::NotFoundError("Requested resource not found: Stream does not exist");
}

absl::StatusOr<Stream> LatestStream(const cluster::CatalogPtr& catalog, std::string_view name) {
  const cluster::Table* table = catalog->FindTable(name);
  if (table == nullptr) return TableNotFound(name);
  const wire::Stream* entry = LatestStreamOf(table->entry);
  if (entry == nullptr) {
    return absl::NotFoundError(
        fmt::format("Requested resource not found: Table: {} has no stream", name));
  }
  return Stream{catalog, table, entry};
}

std::string EventIdOf(const Stream& stream, PartitionId partition, uint64_t sequence) {
  std::string place;
  for (const uint64_t part :
       {stream.cluster().value, stream.id().value, partition.value, sequence}) {
    AppendFixed64(place, part);
  }
  const XXH128_hash_t hash = XXH3_128bits(place.data(), place.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

absl::StatusOr<StreamRecord> DecodeRecord(const Stream& stream, const Shard& shard,
                                          const wire::StreamRecord& stored) {
  StreamRecord record{.event_id = EventIdOf(stream, shard.partition, stored.sequence()),
                      .event = static_cast<StreamRecord::Event>(stored.kind()),
                      .shard_id = ShardIdOf(stream, shard.number),
                      .sequence_number = stored.sequence(),
                      .written = FromUnixMillis(stored.written_unix_millis()),
                      .expired = stored.expired()};
  ASSIGN_OR_RETURN(record.key, item::DecodeKey(stream.table->schema, stored.key()));
  if (stored.has_old_image()) record.old_image.emplace(stored.old_image().item());
  if (stored.has_new_image()) record.new_image.emplace(stored.new_image().item());
  record.size_bytes =
      item::ItemSize(record.key) + stored.old_image().size() + stored.new_image().size();
  return record;
}

}  // namespace

const std::string& PublicNameOf(const wire::Table& table) {
  return table.former_name().empty() ? table.name() : table.former_name();
}

StreamSummary SummaryOf(const wire::Table& table, const wire::Stream& stream) {
  const absl::Time created = absl::FromUnixMillis(stream.created_unix_millis());
  const std::string label = absl::FormatTime("%Y-%m-%dT%H:%M:%E3S", created, absl::UTCTimeZone());
  return {{PublicNameOf(table), label}, stream};
}

std::vector<Stream> StreamsIn(const cluster::CatalogPtr& catalog) {
  std::vector<Stream> streams;
  for (const cluster::Table* table : catalog->streamed_tables()) {
    for (const wire::Stream& entry : table->entry.streams()) {
      if (entry.state() != wire::Stream::DELETING) streams.push_back({catalog, table, &entry});
    }
  }
  return streams;
}

absl::StatusOr<Stream> StreamWithId(const cluster::CatalogPtr& catalog, TableId id) {
  const cluster::Table* table = catalog->FindTable(id);
  const wire::Stream* entry = table != nullptr ? table->FindStream(id) : nullptr;
  if (entry == nullptr || entry->state() == wire::Stream::DELETING) return StreamNotFound();
  return Stream{catalog, table, entry};
}

absl::StatusOr<Stream> StreamNamed(const cluster::CatalogPtr& catalog, const StreamName& name) {
  if (name.label.empty()) return LatestStream(catalog, name.table_name);
  for (const cluster::Table* table : catalog->streamed_tables()) {
    if (PublicNameOf(table->entry) != name.table_name) continue;
    for (const wire::Stream& entry : table->entry.streams()) {
      if (SummaryOf(table->entry, entry).name == name) return StreamWithId(catalog, {entry.id()});
    }
  }
  return absl::NotFoundError(
      fmt::format("Requested resource not found: Stream: {} of Table: {} not found",
                  item::Excerpt(name.label), name.table_name));
}

Answer<Stream> FindStream(Context context, StreamName name, bool confirm) {
  CO_RETURN_IF_ERROR(ValidateTableName(name.table_name));
  // Only a confirmed catalog can tell which stream is the latest.
  if (!confirm && !name.label.empty() && context.proxy.catalog() != nullptr) {
    absl::StatusOr<Stream> cached = StreamNamed(context.proxy.catalog(), name);
    if (cached.ok()) co_return std::move(cached);
  }
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  co_return StreamNamed(catalog, name);
}

Answer<Stream> FindStream(Context context, TableId id, ShardNumber shard) {
  if (context.proxy.catalog() != nullptr) {
    absl::StatusOr<Stream> cached = StreamWithId(context.proxy.catalog(), id);
    if (cached.ok() && (shard.value == 0 || cached->FindShard(shard) != nullptr))
      co_return std::move(cached);
  }
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  co_return StreamWithId(catalog, id);
}

Answer<Stream> AwaitChildren(Context context, TableId stream, ShardNumber shard) {
  for (; context.loop.Now() < context.deadline; co_await Sleep(context.loop, 5ms)) {
    const cluster::CatalogPtr& catalog = context.proxy.catalog();
    const Shard* found = catalog->shards().Find(shard);
    if (found != nullptr && found->split()) co_return StreamWithId(catalog, stream);
  }
  co_return absl::UnavailableError("the catalog did not record the split of a shard in time");
}

const Shard* Stream::FindShard(ShardNumber number) const {
  return cluster::FindShard(*catalog, *table, *entry, number);
}

std::vector<const Shard*> Stream::shards() const {
  std::vector<const Shard*> own;
  for (const auto& [number, shard] : catalog->shards().all()) {
    if (FindShard(number) != nullptr) own.push_back(&shard);
  }
  return own;
}

std::string ShardIdOf(const Stream& stream, ShardNumber shard) {
  return fmt::format("shardId-{:020}-{:08x}", shard.value, stream.id().value);
}

std::optional<ShardNumber> ShardNumberIn(const Stream& stream, std::string_view shard_id) {
  const std::string_view digits = shard_id.substr(shard_id.find('-') + 1);
  ShardNumber shard;
  std::from_chars(digits.data(), digits.data() + digits.size(), shard.value);
  if (ShardIdOf(stream, shard) != shard_id) return std::nullopt;
  return shard;
}

absl::Status ShardNotFound() {
  return absl::NotFoundError("Requested resource not found: Shard does not exist");
}

Answer<wire::StreamPage> ReadShard(Context context, const Stream& stream, ShardRead read) {
  wire::Request request;
  request.set_eventual(read.eventual);
  wire::ReadStream& ask = *request.mutable_read_stream();
  ask.set_stream(stream.id().value);
  const Shard& shard = *stream.FindShard(read.shard);
  ask.set_shard(shard.number.value);
  if (stream.HasChildren(shard)) ask.set_split_at(shard.split_at);
  ask.set_from(std::max(read.position, shard.start()));
  ask.set_limit(read.limit);
  ask.set_wait(read.wait);
  ask.set_without_images(read.without_images);
  CO_ASSIGN_OR_RETURN(
      wire::Reply reply,
      co_await context.proxy.CallGroup(shard.partition, std::move(request), context.deadline));
  if (reply.outcome() == wire::NO_SUCH_TABLE) co_return StreamNotFound();
  // A recovery has undone the split that made it.
  if (reply.outcome() == wire::WRONG_RANGE) co_return ShardNotFound();
  CO_RETURN_IF_ERROR(StatusOf(reply, stream.table->entry));
  if (0 < read.position &&
      std::max(read.position, shard.start()) < reply.stream_page().trimmed_below()) {
    co_return TrimmedData();
  }
  co_return std::move(*reply.mutable_stream_page());
}

uint64_t PositionAfter(const wire::StreamPage& page, uint64_t position) {
  // A follower's end may be behind what has been read already.
  return page.more() ? page.records().rbegin()->sequence() + 1 : std::max(position, page.end());
}

absl::Status AppendRecords(const Stream& stream, ShardNumber shard, const wire::StreamPage& page,
                           std::vector<StreamRecord>& records) {
  for (const wire::StreamRecord& stored : page.records()) {
    ASSIGN_OR_RETURN(records.emplace_back(),
                     DecodeRecord(stream, *stream.FindShard(shard), stored));
  }
  return absl::OkStatus();
}

}  // namespace roundel::router
