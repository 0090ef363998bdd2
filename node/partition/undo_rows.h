// A table's history, as one partition stores it (docs/recovery.md).
//
// A write that changes an item leaves an *undo row*: the old item, or "absent", under the item's
// key and the write's stamp. So an item at some time is its first undo row after that time, or else
// the item as it is. A row of the *time index*, under the stamp and the key, points to each undo
// row.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "cluster/table.h"
#include "node/partition/stored_item.h"
#include "node/store/store.h"

namespace roundel::node {

using cluster::Stamp;

// One change to one item. The key points into the row that this was read from.
struct ChangeId {
  // These take an undo row's key within its table, and what follows a TimeIndexPrefix.
  static ChangeId FromUndoKey(std::string_view undo_key);
  static ChangeId FromIndexKey(std::string_view index_key);
  std::string ToUndoKey() const;
  std::string ToIndexKey() const;

  std::string_view key;
  Stamp stamp = 0;
};

// An undo row is stored as an item is. Its size counts its keys too, so that none is free.
Content UndoContent(std::string_view key, const std::optional<StoredItem>& old);
std::optional<Content> ItemInUndoRow(std::string_view key, std::string_view row);

// What one moment of a store holds of one table that has recovery. Both must outlive it.
class TableHistory {
 public:
  struct Undo {
    Stamp stamp = 0;
    std::optional<Content> item;
  };

  TableHistory(const store::Reader& store, const cluster::Table& table)
      : store_(store), table_(table.id()), history_(table.history()) {}

  std::optional<Undo> FirstUndoAfter(std::string_view key, Stamp time) const;
  // An item's undo rows with stamps between the two, which are left out.
  store::Range UndoRange(std::string_view key, Stamp after, Stamp before) const;
  std::optional<Content> CurrentItem(std::string_view key) const;
  std::optional<Content> ItemAt(std::string_view key, Stamp time) const;

 private:
  friend class PastItems;
  friend class ChangedItems;

  const store::Reader& store_;
  TableId table_;
  TableId history_;
};

// The tokens from `first` through `last`.
struct TokenRange {
  bool Holds(std::string_view key) const;

  Token first;
  Token last;
};

// Walks, in the order of their keys, the items that exist or have any history. It gives each as it
// was at `time`, and so some as absent. The cursors below take `from`, a position() or nothing.
class PastItems {
 public:
  PastItems(const TableHistory& history, TokenRange tokens, std::string_view from, Stamp time);

  bool valid() const { return !key_.empty(); }
  // The item's key.
  const std::string& position() const { return key_; }
  const std::optional<Content>& item() const { return item_; }
  void Next();

 private:
  bool AtUndoRowOfItem() const;
  // Passes over the item's undo rows up to and including that stamp.
  void SkipUndoRows(Stamp through);

  TableHistory history_;
  Stamp time_;
  std::string undo_end_;
  std::unique_ptr<store::Cursor> current_;
  std::unique_ptr<store::Cursor> undo_;
  std::string key_;
  std::optional<Content> item_;
};

// Walks the time index, which must be whole, from just after `since` through `until`. The work
// grows with the number of changes in that time, and not with the table.
class ChangedItems {
 public:
  struct Scope {
    TokenRange tokens;
    std::string_view key_prefix;
    Stamp since = 0;
    Stamp until = cluster::kEndOfTime;
  };

  ChangedItems(const TableHistory& history, PartitionId partition, const Scope& scope,
               std::string_view from);

  bool valid() const { return row_->valid(); }
  std::string_view position() const { return row_->key().substr(prefix_bytes_); }
  std::string_view key() const { return ChangeId::FromIndexKey(position()).key; }
  // The undo row, which has the item as it was at `since`, if this is the item's first change and
  // it is within the scope. So each item that has changed yields one.
  std::optional<TableHistory::Undo> FirstChange() const;
  void Next() { row_->Next(); }

 private:
  TableHistory history_;
  Scope scope_;
  size_t prefix_bytes_;
  std::unique_ptr<store::Cursor> row_;
};

}  // namespace roundel::node
