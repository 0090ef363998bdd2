#include "node/partition/read_history.h"

#include <algorithm>

#include "node/partition/backfill.h"
#include "node/store/keys.h"

namespace roundel::node {
namespace {

constexpr Pace kHistoryPage{.items = 4096, .bytes = 1 << 20};
constexpr int64_t kVersionsInPage = 100;

size_t EncodedBytes(const std::optional<Content>& item) { return item ? item->item().size() : 0; }

wire::HistoryPage ReadPastItems(PastItems past) {
  wire::HistoryPage page;
  for (Pace pace = kHistoryPage; past.valid() && !pace.spent(); past.Next()) {
    if (past.item()) page.add_rows()->set_item(past.item()->item());
    pace.Spend(EncodedBytes(past.item()));
  }
  page.set_next(past.position());
  return page;
}

// Calls `visit(key, then, at_end, page)` for each item that differs at `end` from what it first
// was.
wire::HistoryPage VisitDifferences(const TableHistory& history, ChangedItems changed, Stamp end,
                                   const auto& visit) {
  wire::HistoryPage page;
  for (Pace pace = kHistoryPage; changed.valid() && !pace.spent(); changed.Next()) {
    const std::optional<TableHistory::Undo> first = changed.FirstChange();
    const auto last = first ? history.ItemAt(changed.key(), end) : std::nullopt;
    if (first && !SameItem(first->item, last)) visit(changed.key(), first->item, last, page);
    pace.Spend(first ? EncodedBytes(first->item) + EncodedBytes(last) + changed.key().size() : 0);
  }
  if (changed.valid()) page.set_next(std::string(changed.position()));
  return page;
}

void AddChange(std::string_view key, const std::optional<Content>& /*then*/,
               const std::optional<Content>& at_end, wire::HistoryPage& page) {
  if (at_end) {
    page.add_rows()->set_item(at_end->item());
  } else {
    page.add_rows()->set_key(std::string(key));
  }
}

void CountMisfits(const cluster::Table& table, const Content& content, WallTime now,
                  wire::HistoryPage& page) {
  if (!table.derives_rows()) return;
  const item::Item item = StoredItem{.bytes = content.item()}.Decode();
  const std::optional<uint64_t> expiry = ExpiryOf(table, item);
  if (expiry && IsDue(*expiry, now.time_since_epoch() / 1s)) page.set_expired(page.expired() + 1);
  const auto refuses = [&](const cluster::Index& index) {
    return !index.deleting() &&
           !item::ValidateIndexKeyOfItem(index.entry.name(), index.schema, item).ok();
  };
  if (std::ranges::any_of(table.indexes, refuses)) page.set_unindexed(page.unindexed() + 1);
}

// A version lasts from one undo row's stamp until the next, which holds it.
wire::HistoryPage ReadItemVersions(const store::Reader& store, const cluster::Table& table,
                                   std::string_view key, Stamp before) {
  const TableHistory history(store, table);
  const auto row = store.Scan(history.UndoRange(key, table.entry.recovery().horizon(), before),
                              store::Direction::kBackward);
  wire::HistoryPage page;
  std::optional<Content> item = history.ItemAt(key, before - 1);
  for (Pace pace{kVersionsInPage, kHistoryPage.bytes}; !pace.spent(); row->Next()) {
    wire::HistoryPage::Row& version = *page.add_rows();
    if (item) version.set_item(item->item());
    if (!row->valid()) break;
    version.set_stamp(ChangeId::FromUndoKey(row->key()).stamp);
    pace.Spend(EncodedBytes(item));
    item = ItemInUndoRow(key, row->value());
  }
  return page;
}

}  // namespace

wire::HistoryPage ReadHistory(const store::Reader& store, const cluster::Table& table,
                              PartitionId partition, TokenRange tokens,
                              const wire::ReadHistory& read, WallTime now) {
  const TableHistory history(store, table);
  if (read.kind() == wire::ReadHistory::VERSIONS) {
    return ReadItemVersions(store, table, read.key_prefix(), read.time());
  }
  if (read.kind() == wire::ReadHistory::ITEMS) {
    return ReadPastItems({history, tokens, read.from(), read.time()});
  }
  if (read.kind() == wire::ReadHistory::CHANGES) {
    const ChangedItems::Scope scope{tokens, {}, read.since(), read.time()};
    return VisitDifferences(history, {history, partition, scope, read.from()}, read.time(),
                            AddChange);
  }
  const auto count = [&](std::string_view /*key*/, const std::optional<Content>& then,
                         const std::optional<Content>& current, wire::HistoryPage& page) {
    if (then && current) page.set_changed(page.changed() + 1);
    if (!current) page.set_revived(page.revived() + 1);
    if (!then) page.set_deleted(page.deleted() + 1);
    if (then) CountMisfits(table, *then, now, page);
  };
  const ChangedItems::Scope scope{tokens, read.key_prefix(), read.time()};
  return VisitDifferences(history, {history, partition, scope, read.from()}, cluster::kEndOfTime,
                          count);
}

}  // namespace roundel::node
