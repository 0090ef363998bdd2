#include "node/partition/capture.h"

#include <algorithm>

#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

// The log index of the first write after the cut, or zero if there has been none.
uint64_t FirstWriteAfterCut(PartitionId partition, TableId backup, const Leadership& leadership) {
  return store::DecodeNumber(leadership.Latest(store::CutKey(partition, backup)));
}

// Copies the row unless it is newer than the cut, or has been copied.
void CopyIfOwed(TableId backup, uint64_t first_write, std::string_view key, const StoredItem& row,
                const Leadership& leadership, Edit& edit) {
  if (first_write != 0 && row.version >= first_write) return;
  if (leadership.Latest(store::ItemKey(backup, key))) return;
  const Content content = row.ToContent();
  edit.SetRow(backup, key, std::nullopt, &content);
}

}  // namespace

uint64_t LatestCutOf(const cluster::Table& table) {
  const auto& captures = table.entry.captures();
  return captures.empty() ? 0 : captures.rbegin()->cut();
}

void KeepForBackups(const Effect& effect, PartitionId partition, const Leadership& leadership,
                    Edit& edit) {
  for (const wire::Capture& capture : effect.table->entry.captures()) {
    const TableId backup{capture.backup()};
    const uint64_t first_write = FirstWriteAfterCut(partition, backup, leadership);
    if (first_write == 0) {
      edit.changes().Put(store::CutKey(partition, backup),
                         store::EncodeNumber(leadership.next_index().value));
    }
    if (effect.after_cut && *effect.after_cut < capture.cut()) {
      // Its item has been locked since before the cut, so the write might as well have come then.
      edit.ReplaceRow(backup, effect.key, effect.next ? &*effect.next : nullptr);
    } else if (const auto old = leadership.Latest(store::ItemKey(effect.table->id(), effect.key))) {
      CopyIfOwed(backup, first_write, effect.key, StoredItem::FromRow(*old), leadership, edit);
    }
  }
}

bool AnyLockCrossesACut(const Locks& locks, const cluster::Catalog& catalog) {
  return std::ranges::any_of(locks.holders(), [&](const auto& entry) {
    const Locks::Holder& holder = entry.second;
    return std::ranges::any_of(holder.keys, [&](const std::string& key) {
      const cluster::Table* table = catalog.FindTable(store::TableOf(key));
      return table != nullptr && holder.after_cut < LatestCutOf(*table);
    });
  });
}

void StepBackup(Host& host, Replica& replica, Writer& writer, const cluster::Table& backup,
                Pace& pace) {
  const Leadership& leadership = *replica.leadership();
  const uint64_t first_write = FirstWriteAfterCut(replica.id(), backup.id(), leadership);
  StepBackfill(host, replica, writer, {backup.entry.backup().source().id()},
               store::BackfillKey(replica.id(), backup.id()), pace,
               [&](std::string_view key, const StoredItem& row, Edit& edit) {
                 CopyIfOwed(backup.id(), first_write, key, row, leadership, edit);
               });
}

// Each item is put as a user would put it, which makes its index entries too.
void StepRestore(Host& host, Replica& replica, Writer& writer, const cluster::Table& table,
                 Pace& pace) {
  StepBackfill(host, replica, writer, {table.entry.restore().backup()},
               store::BackfillKey(replica.id(), table.id()), pace,
               [&](std::string_view key, const StoredItem& row, Edit& edit) {
                 edit.Add(EffectOf(table, std::string(key), std::nullopt, row.ToContent()));
               });
}

}  // namespace roundel::node
