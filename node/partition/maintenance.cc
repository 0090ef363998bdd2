#include "node/partition/maintenance.h"

#include <algorithm>
#include <optional>

#include "node/partition/backfill.h"
#include "node/partition/capture.h"
#include "node/partition/entry_size.h"
#include "node/partition/rewind.h"
#include "node/partition/stream.h"
#include "node/partition/writer.h"
#include "node/replica/owned_data.h"
#include "node/store/keys.h"

namespace roundel::node {
namespace {

constexpr int kExpiriesPerStep = 256;

// Deletes some of the table's items whose time to live has passed. It finds them by their expiry
// rows, which are in order of time, and judges each by the item as it is now. The fence that turned
// expiry on must be applied.
// `now` is in seconds of Unix time. It says whether all that is due has gone.
bool ExpireSome(Host& host, Replica& replica, Writer& writer, const Locks& locks,
                ExpirySchedule& schedule, const cluster::Table& table, uint64_t now) {
  Leadership& leadership = *replica.leadership();
  const std::string prefix = store::ExpiryPrefix(replica.id(), table.id(), table.entry.ttl_since());
  const std::string not_due = store::ExpiryKey(prefix, now + 1, {});
  std::string& earliest = schedule.Earliest(table.id());
  if (earliest >= not_due) return true;

  Edit edit = writer.NewEdit(leadership);
  std::optional<std::string> first_locked;
  const auto row = host.store().Scan({std::max(earliest, prefix), PrefixEnd(prefix)},
                                     store::Direction::kForward);
  size_t bytes_read = 0;
  for (int taken = 0; row->valid() && row->key() < not_due && taken < kExpiriesPerStep &&
                      std::max(bytes_read, edit.bytes()) < kFullEntryBytes;
       row->Next()) {
    if (!leadership.Latest(row->key())) continue;
    ByteReader reader(row->key().substr(prefix.size()));
    const uint64_t due = reader.Fixed64();
    const std::string key(reader.rest());
    if (locks.HolderOf(store::ItemKey(table.id(), key)) != nullptr) {
      if (!first_locked) first_locked = row->key();
      continue;
    }
    ++taken;
    // These rows are in order of time, so a split cannot divide them. They follow as they fall due.
    if (!HoldsToken(replica.group(), item::TokenOf(key))) {
      edit.changes().Delete(row->key());
      edit.SendExpiry(table, key, due);
      continue;
    }
    const std::optional<std::string> latest = leadership.Latest(store::ItemKey(table.id(), key));
    const std::optional<StoredItem> item = StoredItem::FromRowIfAny(latest);
    Effect effect = EffectOf(table, key, item, std::nullopt);
    bytes_read += effect.old_size.value_or(0);
    if (effect.old_expiry != due || !IsDue(due, now)) {
      edit.changes().Delete(row->key());
      continue;
    }
    if (effect.record) effect.record->set_expired(true);
    writer.Stage(effect, leadership, edit);
  }
  earliest = first_locked.value_or(row->valid() ? std::string(row->key()) : PrefixEnd(prefix));
  if (edit.bytes() > 0) leadership.Propose(edit.Finish(), nullptr);
  return earliest >= not_due;
}

// Users' writes come first.
constexpr uint64_t kBusyOutboxBytes = 256 << 10;

}  // namespace

Maintenance::Maintenance(Host& host, Replica& replica, Gate& gate, Outbox& outbox, Writer& writer,
                         const Locks& locks, ExpirySchedule& schedule, HistoryKeeper& histories)
    : host_(host),
      replica_(replica),
      gate_(gate),
      outbox_(outbox),
      writer_(writer),
      locks_(locks),
      schedule_(schedule),
      histories_(histories) {}

void Maintenance::Begin() {
  schedule_.Clear();
  expiry_filled_.clear();
  expiry_round_ = {};
  trimmed_at_ = {};
  histories_.Begin();
}

void Maintenance::Step() {
  schedule_.Advance(replica_.leadership()->applied());
  if (!gate_.open()) return;
  // Forgets tables that no longer expire. With no write under way, the store has all that it knew.
  if (expiry_filled_.size() > host_.catalog().expiring_tables().size() &&
      replica_.leadership()->idle()) {
    schedule_.Clear();
    expiry_filled_.clear();
  }
  Expire();
  TrimStreams();
  histories_.Step();
}

void Maintenance::Fill() {
  if (!gate_.open()) return;
  for (const cluster::Table* table : host_.catalog().changing_tables()) FillIndexes(*table);
  Rewind();
  FillCopies();
}

bool Maintenance::has_room() const {
  return !outbox_.closed() && outbox_.bytes() <= kBusyOutboxBytes &&
         !replica_.leadership()->full() && !host_.store().congested();
}

void Maintenance::FillIndexes(const cluster::Table& table) {
  for (const cluster::Index& index : table.indexes) {
    if (!index.creating() || table.entry.deleting() || !has_room() ||
        gate_.applied_fence() < index.entry.since()) {
      continue;
    }
    Pace pace = Pace::OfBackfill(host_);
    StepBackfill(host_, replica_, writer_, table.id(),
                 store::BackfillKey(replica_.id(), index.id()), pace,
                 [&](std::string_view /*key*/, const StoredItem& row, Edit& edit) {
                   const auto entry = EntryFor(table, index, row.Decode(), row);
                   if (!entry) return;
                   if (index.entry.global()) {
                     edit.Send(index, entry->key, &entry->content);
                   } else {
                     edit.ReplaceRow(index.id(), entry->key, &entry->content);
                   }
                 });
  }
}

// Items fall due by the second. Within one, only the tables that had more to do are looked at
// again.
void Maintenance::Expire() {
  const cluster::Catalog& catalog = host_.catalog();
  if (catalog.expiring_tables().empty()) {
    expiring_.clear();
    due_soon_ = false;
    return;
  }
  const std::optional<WallTime> time = host_.clocks().MajorityTime(replica_.plan());
  const uint64_t now = time.value_or(WallTime()).time_since_epoch() / 1s;
  if (std::exchange(expiry_round_, {catalog.version(), now}) != std::pair(catalog.version(), now)) {
    expiring_ = catalog.expiring_tables();
    due_soon_ = false;
  }
  host_.metrics().expiry_checks.Increment(static_cast<double>(expiring_.size()));
  std::erase_if(expiring_, [&](const cluster::Table* table) { return Expire(*table, now); });
}

bool Maintenance::Expire(const cluster::Table& table, uint64_t now) {
  if (!has_room() || table.entry.has_rewind()) return false;
  if (table.has_recovery() && !writer_.clock().CatchUp()) return false;
  const uint64_t since = table.entry.ttl_since();
  uint64_t& filled = expiry_filled_[table.id()];
  if (filled != since) {
    if (gate_.applied_fence() < since) return false;
    Pace pace = Pace::OfBackfill(host_);
    const bool finished =
        StepBackfill(host_, replica_, writer_, table.id(),
                     store::ExpiryBackfillKey(replica_.id(), table.id(), since), pace,
                     [&](std::string_view key, const StoredItem& row, Edit& edit) {
                       edit.MoveExpiry(table, key, std::nullopt, ExpiryOf(table, row.Decode()));
                     });
    if (finished) filled = since;
  }
  const bool expired = ExpireSome(host_, replica_, writer_, locks_, schedule_, table, now);
  const std::string prefix = store::ExpiryPrefix(replica_.id(), table.id(), since);
  due_soon_ = due_soon_ || schedule_.Earliest(table.id()) < store::ExpiryKey(prefix, now + 3, {});
  return expired && filled == since;
}

void Maintenance::FillCopies() {
  const cluster::Catalog& catalog = host_.catalog();
  const auto& tables = catalog.changing_tables();
  if (tables.empty()) return;
  const bool cuts_are_clean = !AnyLockCrossesACut(locks_, catalog);
  Pace pace = Pace::OfCopy(host_);
  for (size_t i = 0; i < tables.size() && !pace.spent() && has_room(); ++i) {
    const cluster::Table* table = tables[turn_++ % tables.size()];
    if (!cluster::IsBeingFilled(table->entry) || gate_.applied_fence() < table->entry.version()) {
      continue;
    }
    // A copy can outrun the disk. If it stopped only at congestion, users' writes would stop too.
    if (host_.store().flushing()) return;
    if (table->entry.restore().has_time_unix_micros()) {
      StepRestoreToTime(host_, replica_, writer_, histories_, *table, pace);
    } else if (table->restoring()) {
      StepRestore(host_, replica_, writer_, *table, pace);
    } else if (cuts_are_clean) {
      StepBackup(host_, replica_, writer_, *table, pace);
    }
  }
}

void Maintenance::Rewind() {
  Pace pace = Pace::OfHistory(host_);
  for (const cluster::Table* table : host_.catalog().changing_tables()) {
    if (table->entry.rewind().stamp() == 0 || pace.spent() || !has_room()) continue;
    StepRewind(host_, replica_, writer_, histories_, *table, pace);
  }
}

void Maintenance::TrimStreams() {
  const Duration retention = host_.catalog().stream_retention();
  const Instant now = host_.loop().Now();
  if (trimmed_at_ != Instant{} && now - trimmed_at_ < std::min<Duration>(retention / 8, 5min))
    return;
  const std::optional<WallTime> time = host_.clocks().MajorityTime(replica_.plan());
  if (!time) return;
  trimmed_at_ = now;
  for (const cluster::Table* table : host_.catalog().streamed_tables()) {
    for (const wire::Stream& stream : table->entry.streams()) {
      if (stream.state() == wire::Stream::DELETING) continue;
      TrimStream(host_.store(), replica_.id(), {stream.id()}, *time, retention,
                 *replica_.leadership());
    }
  }
}

}  // namespace roundel::node
