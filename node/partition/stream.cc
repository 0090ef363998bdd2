#include "node/partition/stream.h"

#include <limits>
#include <memory>
#include <optional>

#include "node/store/keys.h"
#include "node/store/record.h"
#include "roundel/wire/records.pb.h"

namespace roundel::node {
namespace {

constexpr size_t kStreamPageBytes = 1 << 20;

std::unique_ptr<store::Cursor> RecordsFrom(
    const store::Reader& store, PartitionId partition, TableId stream, uint64_t sequence,
    uint64_t end = std::numeric_limits<uint64_t>::max(),
    store::Direction direction = store::Direction::kForward) {
  return store.Scan(
      {store::StreamKey(partition, stream, sequence), store::StreamKey(partition, stream, end)},
      direction);
}

uint64_t SequenceAt(const store::Cursor& row) {
  return ByteReader(row.key().substr(row.key().size() - sizeof(uint64_t))).Fixed64();
}

// Unlike the log's end, this stays the same once the shard is closed.
uint64_t EndOfRecords(const store::Reader& store, PartitionId partition, TableId stream) {
  const auto row = RecordsFrom(store, partition, stream, 0, std::numeric_limits<uint64_t>::max(),
                               store::Direction::kBackward);
  return row->valid() ? SequenceAt(*row) + 1 : 0;
}

// The log index of the split that closes the shard, or zero.
uint64_t SplitOf(const TableRows& source, const wire::ReadStream& read) {
  if (read.split_at() != 0) return read.split_at();
  const auto row = source.store.Get(store::SplitKey({source.partition.id()}, read.shard()));
  if (!row) return 0;
  const wire::Birth birth = store::Decode<wire::SplitRecord>(row).child().birth();
  return source.table.HasEnded(*source.table.FindStream({read.stream()}), birth.fence())
             ? 0
             : birth.index();
}

void FillPage(store::Cursor& row, const wire::ReadStream& read, wire::StreamPage& page) {
  const int64_t limit = read.limit();
  for (size_t bytes = 0; row.valid() && page.records().size() < limit; row.Next()) {
    bytes += row.value().size();
    if (bytes > kStreamPageBytes && !page.records().empty()) break;
    wire::StreamRecord& record = *page.add_records();
    record = store::Decode<wire::StreamRecord>(row.value());
    record.set_sequence(SequenceAt(row));
    if (!read.without_images()) continue;
    record.clear_old_image();
    record.clear_new_image();
  }
  page.set_more(row.valid());
}

}  // namespace

wire::Reply ReadStream(const TableRows& source, const wire::ReadStream& read) {
  const PartitionId partition{source.partition.id()};
  const TableId id{read.stream()};
  wire::Reply reply;
  wire::StreamPage& page = *reply.mutable_stream_page();
  page.set_trimmed_below(store::DecodeNumber(source.store.Get(store::TrimKey(partition, id))));
  const uint64_t applied = store::DecodeNumber(source.store.Get(store::AppliedKey(partition)));
  page.set_end((applied + 1) * kRecordsPerEntry);
  if (const uint64_t split_at = SplitOf(source, read); split_at != 0 && split_at <= applied) {
    // The records after it are another shard's.
    page.set_split(true);
    page.set_closed(true);
    page.set_end(split_at * kRecordsPerEntry);
    page.set_trimmed_below(std::min(page.trimmed_below(), page.end()));
  }
  // A subscriber is mostly at the end, where there is nothing to look for.
  if (const uint64_t from = std::max(read.from(), page.trimmed_below()); from < page.end()) {
    FillPage(*RecordsFrom(source.store, partition, id, from, page.end()), read, page);
  }
  if (page.split()) return reply;

  const uint64_t fence = store::DecodeNumber(source.store.Get(store::FenceKey(partition)));
  page.set_closed(source.table.HasEnded(*source.table.FindStream(id), fence));
  if (page.closed()) {
    page.set_end(std::max(page.trimmed_below(), EndOfRecords(source.store, partition, id)));
  }
  return reply;
}

// By bisection, so that it reads a few dozen records however many it deletes.
void TrimStream(const store::Reader& applied, PartitionId partition, TableId stream, WallTime now,
                Duration retention, Leadership& leadership) {
  const auto written_at = [](const store::Cursor& row) {
    return WallTime(std::chrono::milliseconds(
        store::Decode<wire::StreamRecord>(row.value()).written_unix_millis()));
  };
  const auto first_if_old = [&](uint64_t from) -> std::optional<uint64_t> {
    const auto row = RecordsFrom(applied, partition, stream, from);
    if (!row->valid() || written_at(*row) >= now - retention) return std::nullopt;
    return SequenceAt(*row);
  };
  const uint64_t trimmed =
      store::DecodeNumber(leadership.Latest(store::TrimKey(partition, stream)));
  // Records that a wrong clock has dated ahead go with the next one that is old.
  uint64_t from = trimmed;
  for (uint64_t stride = 1;; stride *= 2) {
    const auto row = RecordsFrom(applied, partition, stream, from);
    if (!row->valid() || written_at(*row) <= now) break;
    from = SequenceAt(*row) + stride;
  }
  std::optional<uint64_t> last_old = first_if_old(from);
  if (!last_old) return;
  for (uint64_t kept = (leadership.applied().value + 1) * kRecordsPerEntry; kept > *last_old + 1;) {
    const uint64_t middle = *last_old + (kept - *last_old) / 2;
    if (const std::optional<uint64_t> old = first_if_old(middle)) {
      last_old = old;
    } else {
      kept = middle;
    }
  }

  store::Batch changes;
  changes.DeleteRange(store::StreamKey(partition, stream, trimmed),
                      store::StreamKey(partition, stream, *last_old + 1));
  changes.Put(store::TrimKey(partition, stream), store::EncodeNumber(*last_old + 1));
  leadership.Propose(std::move(changes), nullptr);
}

}  // namespace roundel::node
