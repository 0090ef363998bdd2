#include "node/partition/edit.h"

#include "base/check.h"
#include "cluster/layout.h"
#include "node/partition/stream.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {

std::string CollectionKeyOf(const wire::Partition& group, const Effect& effect) {
  const item::KeySchema& schema = effect.table->schema;
  const absl::StatusOr<item::Item> key = item::DecodeKey(schema, effect.key);
  CHECK(key.ok(), "a router sent a malformed key");
  return store::CollectionKey(cluster::OriginOf(group), effect.table->id(),
                              item::EncodePartitionKey(*key->Find(schema.partition.name)));
}

Edit::Edit(Leadership& leadership, const wire::Partition& group, WallTime now, Outbox& outbox,
           ExpirySchedule& schedule, Statistics& statistics)
    : leadership_(leadership),
      group_(group),
      partition_{group.id()},
      now_(now),
      outbox_(outbox),
      schedule_(schedule),
      statistics_(statistics) {}

void Edit::Add(const Effect& effect) {
  SetRow(effect.table->id(), effect.key, effect.old_size, effect.next ? &*effect.next : nullptr);
  for (const Effect::OnIndex& change : effect.indexes) AddToIndex(change);
  MoveExpiry(*effect.table, effect.key, effect.old_expiry, effect.next_expiry);
  if (effect.record) Record(*effect.table->open_stream(), *effect.record);
  if (effect.table->has_local_index()) {
    collections_[CollectionKeyOf(group_, effect)] += effect.CollectionGrowth();
  }
}

void Edit::AddToIndex(const Effect::OnIndex& change) {
  const auto& [index, old, next] = change;
  const bool removes_old = old && (!next || change.moves());
  if (index->entry.global()) {
    if (removes_old) Send(*index, old->key, nullptr);
    if (next) Send(*index, next->key, &next->content);
    return;
  }
  // The backfill may have yet to reach the item, and then there is no old row to count off.
  if (index->creating()) {
    ReplaceRow(index->id(), (next ? next : old)->key, next ? &next->content : nullptr);
    return;
  }
  std::optional<uint64_t> old_size;
  if (old) old_size = old->content.size();
  if (removes_old) SetRow(index->id(), old->key, std::exchange(old_size, std::nullopt), nullptr);
  if (next) SetRow(index->id(), next->key, old_size, &next->content);
}

void Edit::SetRow(TableId id, std::string_view key, std::optional<uint64_t> old_size,
                  const Content* next) {
  if (next != nullptr) {
    const StoredItem row{leadership_.next_index().value, next->size(), next->item()};
    changes_.Put(store::ItemKey(id, key), row.ToRow());
  } else if (old_size) {
    changes_.Delete(store::ItemKey(id, key));
  }
  std::optional<uint64_t> size;
  if (next != nullptr) size = next->size();
  const RowCount growth = RowCount::OfChange(old_size, size);
  counts_[id] += growth;
  statistics_.NoteRow(id, item::TokenOf(key), growth);
}

void Edit::ReplaceRow(TableId id, std::string_view key, const Content* next) {
  std::optional<uint64_t> old_size;
  if (const auto row = leadership_.Latest(store::ItemKey(id, key))) {
    old_size = StoredItem::FromRow(*row).size;
  }
  SetRow(id, key, old_size, next);
}

void Edit::AddUndoRow(TableId history, ChangeId change, const Content& undo) {
  SetRow(history, change.ToUndoKey(), std::nullopt, &undo);
  IndexUndoRow(history, change, undo.size());
}

void Edit::IndexUndoRow(TableId history, ChangeId change, uint64_t size) {
  changes_.Put(store::TimeIndexPrefix(partition_, history) + change.ToIndexKey(),
               store::EncodeNumber(size));
}

void Edit::Send(const cluster::Index& index, const std::string& key, const Content* next) {
  wire::IndexChange& change = *outbox_record_.add_changes();
  change.set_index(index.id().value);
  change.set_key(key);
  if (next != nullptr) *change.mutable_put() = *next;
  outbox_bytes_ += key.size() + change.put().item().size();
}

void Edit::MoveExpiry(const cluster::Table& table, std::string_view key,
                      std::optional<uint64_t> from, std::optional<uint64_t> to) {
  if (from == to) return;
  const std::string prefix = store::ExpiryPrefix(partition_, table.id(), table.entry.ttl_since());
  if (from) changes_.Delete(store::ExpiryKey(prefix, *from, key));
  if (!to) return;
  std::string row_key = store::ExpiryKey(prefix, *to, key);
  changes_.Put(row_key, {});
  schedule_.Add(table.id(), std::move(row_key), leadership_.next_index());
}

void Edit::SendExpiry(const cluster::Table& table, const std::string& key, uint64_t due) {
  wire::IndexChange& change = *outbox_record_.add_changes();
  change.set_index(table.id().value);
  change.set_key(key);
  change.mutable_expiry()->set_since(table.entry.ttl_since());
  change.mutable_expiry()->set_unix_seconds(due);
  outbox_bytes_ += key.size();
}

bool Edit::has_room_for_record() const { return records_ < kRecordsPerEntry; }

void Edit::Record(const wire::Stream& stream, const wire::StreamRecord& record) {
  CHECK(has_room_for_record(), "too many stream records in one entry");
  wire::StreamRecord time;
  time.set_written_unix_millis(
      std::chrono::floor<std::chrono::milliseconds>(now_.time_since_epoch()).count());
  // Two messages end to end are read as one.
  std::string row = time.SerializeAsString();
  CHECK(record.AppendToString(&row), "no message reaches 2 GiB");
  const uint64_t sequence = leadership_.next_index().value * kRecordsPerEntry + records_++;
  changes_.Put(store::StreamKey(partition_, {stream.id()}, sequence), row);
}

store::Batch Edit::Finish() {
  records_ = 0;
  for (const auto& [id, growth] : std::exchange(counts_, {})) {
    if (growth.count == 0 && growth.bytes == 0) continue;
    const std::string key = store::TallyKey(partition_, id);
    const RowCount old = RowCount::FromRow(leadership_.Latest(key));
    changes_.Put(key, RowCount{old.count + growth.count, old.bytes + growth.bytes}.ToRow());
  }
  for (const auto& [key, growth] : std::exchange(collections_, {})) {
    if (const uint64_t bytes = store::DecodeNumber(leadership_.Latest(key)) + growth; bytes != 0) {
      changes_.Put(key, store::EncodeNumber(bytes));
    } else {
      changes_.Delete(key);
    }
  }
  if (std::exchange(outbox_bytes_, 0) != 0) {
    outbox_.Add(std::exchange(outbox_record_, {}), leadership_.next_index(), changes_);
  }
  return std::exchange(changes_, {});
}

}  // namespace roundel::node
