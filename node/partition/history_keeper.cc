#include "node/partition/history_keeper.h"

#include <algorithm>

#include "node/replica/call.h"
#include "node/replica/owned_data.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

Stamp SealIn(const std::optional<std::string>& row) {
  return static_cast<Stamp>(store::DecodeNumber(row));
}

}  // namespace

HistoryKeeper::HistoryKeeper(Host& host, Replica& replica, Gate& gate, Writer& writer,
                             const Locks& locks)
    : host_(host), replica_(replica), gate_(gate), writer_(writer), locks_(locks) {}

void HistoryKeeper::Begin() {
  catalog_version_ = 0;
  unkempt_.clear();
  trimmings_.clear();
}

void HistoryKeeper::Step() {
  const cluster::Catalog& catalog = host_.catalog();
  if (std::exchange(catalog_version_, catalog.version()) != catalog.version()) {
    unkempt_ = catalog.recovery_tables();
    std::erase_if(trimmings_,
                  [&](const auto& entry) { return catalog.FindTable(entry.first) == nullptr; });
  }
  if (unkempt_.empty()) return;
  Pace pace = Pace::OfHistory(host_);
  std::erase_if(unkempt_, [&](const cluster::Table* table) { return Tend(*table, pace); });
}

bool HistoryKeeper::Tend(const cluster::Table& table, Pace& pace) {
  // The catalog makes a deleted table a backup once its transactions have ended.
  if (table.entry.deleting()) return table.entry.has_backup() || Seal(table, cluster::kEndOfTime);
  if (pace.spent() || replica_.leadership()->full() || host_.store().congested()) return false;
  return (trimmings_.contains(table.history()) || RebuildIndex(table, pace)) && Trim(table, pace);
}

bool HistoryKeeper::IsSealed(const cluster::Table& table, Stamp time) const {
  return SealIn(host_.store().Get(store::SealKey(replica_.id(), table.history()))) >= time;
}

// Later writes and prepares get later stamps, and a commit's stamp is no earlier than its
// prepare's. So only the transactions that are prepared already could still come before `time`.
bool HistoryKeeper::Seal(const cluster::Table& table, Stamp time) {
  if (IsSealed(table, time)) return true;
  Leadership& leadership = *replica_.leadership();
  gate_.Cover(table, leadership);
  const std::string key = store::SealKey(replica_.id(), table.history());
  store::Batch changes;
  // A deleted table gets no more writes, whatever the clock says.
  if (time != cluster::kEndOfTime) writer_.clock().Observe(time, changes);
  if (SealIn(leadership.Latest(key)) < time &&
      !locks_.AnyHeld(store::ItemKey(table.id(), {}), time)) {
    changes.Put(key, store::EncodeNumber(time));
  }
  if (!changes.empty()) leadership.Propose(std::move(changes), nullptr);
  return false;
}

// A rewind's writes all get one stamp, which is later than whatever was sealed before it began.
bool HistoryKeeper::SealForReading(const cluster::Table& table, Stamp time) {
  const wire::Rewind& rewind = table.entry.rewind();
  if (table.entry.has_rewind() && time > rewind.time() && time >= rewind.stamp()) return false;
  return Seal(table, time);
}

std::optional<wire::Reply> HistoryKeeper::RefusalToRead(const cluster::Table& table,
                                                        const wire::ReadHistory& read) {
  if (read.kind() == wire::ReadHistory::VERSIONS) return std::nullopt;
  const Stamp oldest = read.kind() == wire::ReadHistory::CHANGES ? read.since() : read.time();
  if (oldest < table.entry.recovery().horizon()) {
    return ReplyOf(wire::OUTSIDE_WINDOW,
                   fmt::format("The history of {} no longer reaches back to {}", table.entry.name(),
                               cluster::StampToText(oldest)));
  }
  if (read.kind() != wire::ReadHistory::ITEMS && !HasWholeIndex(table)) {
    return ReplyOf(wire::NOT_READY, "A partition that has split is still indexing its history");
  }
  if (read.kind() == wire::ReadHistory::PREVIEW) return std::nullopt;
  // A reader's word must not move the clock.
  if (!writer_.clock().CatchUp() || writer_.clock().last() < read.time()) {
    return ReplyOf(wire::NOT_READY, fmt::format("A partition's clock has yet to reach {}",
                                                cluster::StampToText(read.time())));
  }
  if (SealForReading(table, read.time())) return std::nullopt;
  return table.entry.has_rewind() ? BeingRewound(table) : ReplyOf(wire::NOT_READY);
}

bool HistoryKeeper::HasWholeIndex(const cluster::Table& table) const {
  if (!replica_.group().has_birth()) return true;
  const std::string key = store::TimeIndexMarkKey(replica_.id(), table.history());
  return BackfillMark::FromRow(host_.store().Get(key)).finished_at.value != 0;
}

// The index is in order of time, so a split cannot divide it, and the child makes its own.
bool HistoryKeeper::RebuildIndex(const cluster::Table& table, Pace& pace) {
  if (HasWholeIndex(table)) return true;
  gate_.Cover(table, *replica_.leadership());
  StepBackfill(host_, replica_, writer_, table.history(),
               store::TimeIndexMarkKey(replica_.id(), table.history()), pace,
               [&](std::string_view undo_key, const StoredItem& row, Edit& edit) {
                 edit.IndexUndoRow(table.history(), ChangeId::FromUndoKey(undo_key), row.size);
               });
  return false;
}

// The catalog alone moves the horizon, so nothing goes that a restore has been promised.
bool HistoryKeeper::Trim(const cluster::Table& table, Pace& pace) {
  Trimming& trimming = trimmings_[table.history()];
  const Stamp horizon = table.entry.recovery().horizon();
  if (trimming.done_through >= horizon) return true;

  Leadership& leadership = *replica_.leadership();
  const std::string prefix = store::TimeIndexPrefix(replica_.id(), table.history());
  const auto row = host_.store().Scan(
      {prefix + trimming.next, prefix + ChangeId{.stamp = horizon + 1}.ToIndexKey()},
      store::Direction::kForward);
  // No later leader may serve a time whose rows have gone.
  if (row->valid()) gate_.Cover(table, leadership);
  Edit edit = writer_.NewEdit(leadership);
  for (; row->valid() && !pace.spent(); row->Next()) {
    pace.Spend(2 * row->key().size());
    const std::optional<std::string> size = leadership.Latest(row->key());
    if (!size) continue;
    edit.changes().Delete(row->key());
    const ChangeId change = ChangeId::FromIndexKey(row->key().substr(prefix.size()));
    if (!HoldsToken(replica_.group(), item::TokenOf(change.key))) continue;
    edit.SetRow(table.history(), change.ToUndoKey(), store::DecodeNumber(size), nullptr);
  }
  pace.Spend(0);
  if (edit.bytes() > 0) leadership.Propose(edit.Finish(), nullptr);
  if (row->valid()) {
    trimming.next = row->key().substr(prefix.size());
    return false;
  }
  trimming = {horizon};
  return true;
}

}  // namespace roundel::node
