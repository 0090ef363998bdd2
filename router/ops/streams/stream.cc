#include "router/ops/streams/stream.h"

#include <absl/time/time.h>
#include <xxhash.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/bytes.h"
#include "base/status.h"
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

absl::StatusOr<Stream> StreamWithId(const cluster::CatalogPtr& catalog, TableId id) {
  const cluster::Table* table = catalog->FindTable(id);
  const wire::Stream* entry = table != nullptr ? table->FindStream(id) : nullptr;
  if (entry == nullptr || entry->state() == wire::Stream::DELETING) return StreamNotFound();
  return Stream{catalog, table, entry};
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

std::string EventIdOf(const Stream& stream, PartitionId partition, uint64_t sequence) {
  std::string place;
  for (const uint64_t part :
       {stream.cluster().value, stream.id().value, partition.value, sequence}) {
    AppendFixed64(place, part);
  }
  const XXH128_hash_t hash = XXH3_128bits(place.data(), place.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

absl::StatusOr<StreamRecord> DecodeRecord(const Stream& stream, PartitionId partition,
                                          const wire::StreamRecord& stored) {
  StreamRecord record{.event_id = EventIdOf(stream, partition, stored.sequence()),
                      .event = static_cast<StreamRecord::Event>(stored.kind()),
                      .shard_id = ShardIdOf(stream, partition),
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

Answer<Stream> FindStream(Context context, TableId id) {
  if (context.proxy.catalog() != nullptr) {
    absl::StatusOr<Stream> cached = StreamWithId(context.proxy.catalog(), id);
    if (cached.ok()) co_return std::move(cached);
  }
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  co_return StreamWithId(catalog, id);
}

std::string ShardIdOf(const Stream& stream, PartitionId partition) {
  return fmt::format("shardId-{:020}-{:08x}", partition.value, stream.id().value);
}

absl::StatusOr<PartitionId> FindShard(const Stream& stream, std::string_view shard_id) {
  for (const wire::Partition& partition : stream.catalog->cluster().ring()) {
    const PartitionId id{partition.id()};
    if (ShardIdOf(stream, id) == shard_id) return id;
  }
  return absl::NotFoundError("Requested resource not found: Shard does not exist");
}

Answer<wire::StreamPage> ReadShard(Context context, const Stream& stream, ShardRead read) {
  wire::Request request;
  request.set_eventual(read.eventual);
  wire::ReadStream& ask = *request.mutable_read_stream();
  ask.set_stream(stream.id().value);
  ask.set_from(read.position);
  ask.set_limit(read.limit);
  ask.set_wait(read.wait);
  const Token token{stream.catalog->FindGroup(read.partition)->first_token()};
  CO_ASSIGN_OR_RETURN(wire::Reply reply,
                      co_await context.proxy.Call(token, std::move(request), context.deadline));
  if (reply.outcome() == wire::NO_SUCH_TABLE) co_return StreamNotFound();
  CO_RETURN_IF_ERROR(StatusOf(reply, stream.table->entry));
  if (0 < read.position && read.position < reply.stream_page().trimmed_below()) {
    co_return TrimmedData();
  }
  co_return std::move(*reply.mutable_stream_page());
}

uint64_t PositionAfter(const wire::StreamPage& page, uint64_t position) {
  // A follower's end may be behind what has been read already.
  return page.more() ? page.records().rbegin()->sequence() + 1 : std::max(position, page.end());
}

absl::Status AppendRecords(const Stream& stream, PartitionId partition,
                           const wire::StreamPage& page, std::vector<StreamRecord>& records) {
  for (const wire::StreamRecord& stored : page.records()) {
    ASSIGN_OR_RETURN(records.emplace_back(), DecodeRecord(stream, partition, stored));
  }
  return absl::OkStatus();
}

}  // namespace roundel::router
