// What replacing or deleting one item comes to, for the item and for all that follows it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cluster/table.h"
#include "node/partition/stored_item.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

Content ContentOf(const item::Item& item);

struct IndexEntry {
  std::string key;
  Content content;
};

// Nothing if the index has no entry for the item, which is `stored` decoded.
std::optional<IndexEntry> EntryFor(const cluster::Table& table, const cluster::Index& index,
                                   const item::Item& item, const StoredItem& stored);

// When the item expires, in whole seconds of Unix time.
std::optional<uint64_t> ExpiryOf(const cluster::Table& table, const item::Item& item);
// Whether an item with that expiry is to be deleted by `now`.
bool IsDue(uint64_t expiry, uint64_t now);

struct Effect {
  struct OnIndex {
    const cluster::Index* index = nullptr;
    std::optional<IndexEntry> old;
    std::optional<IndexEntry> next;

    bool moves() const { return old && next && old->key != next->key; }
    wire::Charge charge() const;
  };

  // Of the item and its local index entries.
  int64_t CollectionGrowth() const;

  const cluster::Table* table = nullptr;
  std::string key;
  std::optional<uint64_t> old_size;
  // Nothing to delete the item.
  std::optional<Content> next;
  // The size that the table is charged for, if it derives rows.
  std::optional<uint64_t> charged_size;
  // Only the indexes whose entries change.
  std::vector<OnIndex> indexes;
  std::optional<uint64_t> old_expiry;
  std::optional<uint64_t> next_expiry;
  // For the table's open stream, if it has one and the item changes. It has no time yet.
  std::optional<wire::StreamRecord> record;
  // Its undo row, if the table has recovery and the item changes.
  std::optional<Content> undo;
  // The stamp of a transaction or a rewind. Any other write gets its own.
  std::optional<cluster::Stamp> stamp;
  // For a transaction's write: Resolve.after_cut.
  std::optional<uint64_t> after_cut;
};

// `next_item` is `next` decoded, or empty. It is needed only if the table derives rows.
Effect EffectOf(const cluster::Table& table, std::string key, const std::optional<StoredItem>& old,
                std::optional<Content> next, const item::Item& next_item);
// The same for an item that is only at hand encoded.
Effect EffectOf(const cluster::Table& table, std::string key, const std::optional<StoredItem>& old,
                std::optional<Content> next);

}  // namespace roundel::node
