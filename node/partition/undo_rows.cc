#include "node/partition/undo_rows.h"

#include <algorithm>

#include "base/bytes.h"
#include "node/store/keys.h"

namespace roundel::node {
namespace {

// Stepping over a few rows is cheaper than a seek, but a hot item may have millions.
constexpr int kStepsBeforeSeek = 8;

Stamp StampAt(std::string_view bytes) { return static_cast<Stamp>(ByteReader(bytes).Fixed64()); }

// The key and the stamp, in the undo row and in the index.
uint32_t UndoOverhead(std::string_view key) { return 2 * (key.size() + sizeof(Stamp)); }

// What follows every key that begins with `prefix` and a stamp up to this one.
std::string AfterStamp(std::string prefix, Stamp stamp) {
  AppendFixed64(prefix, static_cast<uint64_t>(stamp) + 1);
  return prefix;
}

store::Range RowsFrom(TableId id, TokenRange tokens, std::string_view from) {
  store::Range rows = store::ItemRange(id, tokens.first, tokens.last);
  rows.begin = std::max(rows.begin, store::ItemKey(id, from));
  return rows;
}

}  // namespace

ChangeId ChangeId::FromUndoKey(std::string_view undo_key) {
  const size_t key_bytes = undo_key.size() - sizeof(Stamp);
  return {undo_key.substr(0, key_bytes), StampAt(undo_key.substr(key_bytes))};
}

ChangeId ChangeId::FromIndexKey(std::string_view index_key) {
  return {index_key.substr(sizeof(Stamp)), StampAt(index_key)};
}

std::string ChangeId::ToUndoKey() const {
  std::string undo_key(key);
  AppendFixed64(undo_key, stamp);
  return undo_key;
}

std::string ChangeId::ToIndexKey() const {
  std::string index_key;
  AppendFixed64(index_key, stamp);
  return index_key += key;
}

Content UndoContent(std::string_view key, const std::optional<StoredItem>& old) {
  Content content = old ? old->ToContent() : Content();
  content.set_size(content.size() + UndoOverhead(key));
  return content;
}

std::optional<Content> ItemInUndoRow(std::string_view key, std::string_view row) {
  StoredItem stored = StoredItem::FromRow(row);
  if (stored.bytes.empty()) return std::nullopt;
  stored.size -= UndoOverhead(key);
  return stored.ToContent();
}

store::Range TableHistory::UndoRange(std::string_view key, Stamp after, Stamp before) const {
  const std::string prefix = store::ItemKey(history_, key);
  return {AfterStamp(prefix, after), AfterStamp(prefix, before - 1)};
}

std::optional<TableHistory::Undo> TableHistory::FirstUndoAfter(std::string_view key,
                                                               Stamp time) const {
  const auto row =
      store_.Scan(UndoRange(key, time, cluster::kEndOfTime), store::Direction::kForward);
  if (!row->valid()) return std::nullopt;
  return Undo{ChangeId::FromUndoKey(row->key()).stamp, ItemInUndoRow(key, row->value())};
}

std::optional<Content> TableHistory::CurrentItem(std::string_view key) const {
  const std::optional<std::string> row = store_.Get(store::ItemKey(table_, key));
  if (!row) return std::nullopt;
  return StoredItem::FromRow(*row).ToContent();
}

std::optional<Content> TableHistory::ItemAt(std::string_view key, Stamp time) const {
  std::optional<Undo> undo = FirstUndoAfter(key, time);
  return undo ? std::move(undo->item) : CurrentItem(key);
}

bool TokenRange::Holds(std::string_view key) const {
  const Token token = item::TokenOf(key);
  return first <= token && token <= last;
}

PastItems::PastItems(const TableHistory& history, TokenRange tokens, std::string_view from,
                     Stamp time)
    : history_(history),
      time_(time),
      undo_end_(RowsFrom(history.history_, tokens, from).end),
      current_(
          history.store_.Scan(RowsFrom(history.table_, tokens, from), store::Direction::kForward)),
      undo_(history.store_.Scan(RowsFrom(history.history_, tokens, from),
                                store::Direction::kForward)) {
  Next();
}

// No key is a prefix of another, so undo rows are in the order of their items.
void PastItems::Next() {
  key_.clear();
  item_.reset();
  if (undo_->valid()) key_ = ChangeId::FromUndoKey(store::KeyInTable(undo_->key())).key;
  if (current_->valid() && (key_.empty() || store::KeyInTable(current_->key()) <= key_)) {
    key_ = store::KeyInTable(current_->key());
    item_ = StoredItem::FromRow(current_->value()).ToContent();
    current_->Next();
  }
  SkipUndoRows(time_);
  if (AtUndoRowOfItem()) item_ = ItemInUndoRow(key_, undo_->value());
  SkipUndoRows(cluster::kEndOfTime);
}

bool PastItems::AtUndoRowOfItem() const {
  return undo_->valid() && ChangeId::FromUndoKey(store::KeyInTable(undo_->key())).key == key_;
}

void PastItems::SkipUndoRows(Stamp through) {
  for (int steps = 0; AtUndoRowOfItem() && ChangeId::FromUndoKey(undo_->key()).stamp <= through;
       ++steps) {
    if (steps < kStepsBeforeSeek) {
      undo_->Next();
    } else {
      const std::string next = AfterStamp(store::ItemKey(history_.history_, key_), through);
      undo_ = history_.store_.Scan({next, undo_end_}, store::Direction::kForward);
    }
  }
}

ChangedItems::ChangedItems(const TableHistory& history, PartitionId partition, const Scope& scope,
                           std::string_view from)
    : history_(history), scope_(scope) {
  const std::string prefix = store::TimeIndexPrefix(partition, history.history_);
  prefix_bytes_ = prefix.size();
  row_ = history.store_.Scan({std::max(AfterStamp(prefix, scope.since), prefix + std::string(from)),
                              AfterStamp(prefix, scope.until)},
                             store::Direction::kForward);
}

std::optional<TableHistory::Undo> ChangedItems::FirstChange() const {
  const ChangeId change = ChangeId::FromIndexKey(position());
  // A partition that has split still has the index rows of its child's items.
  if (!scope_.tokens.Holds(change.key) || !change.key.starts_with(scope_.key_prefix)) {
    return std::nullopt;
  }
  std::optional<TableHistory::Undo> first = history_.FirstUndoAfter(change.key, scope_.since);
  if (!first || first->stamp != change.stamp) return std::nullopt;
  return first;
}

}  // namespace roundel::node
