#include "node/partition/rewind.h"

#include "node/store/keys.h"

namespace roundel::node {
namespace {

TokenRange TokensOf(const Replica& replica) {
  return {{replica.group().first_token()}, {replica.group().last_token()}};
}

size_t BytesOf(const std::optional<Content>& item) { return item ? item->item().size() : 0; }

}  // namespace

void StepRestoreToTime(Host& host, Replica& replica, Writer& writer, HistoryKeeper& keeper,
                       const cluster::Table& target, Pace& pace) {
  const Stamp time = target.entry.restore().time_unix_micros();
  const cluster::Table* source = host.catalog().FindTable(TableId{target.entry.restore().backup()});
  CHECK(source != nullptr && source->has_recovery(), "a history went while it was pinned");
  if (!keeper.SealForReading(*source, time)) return;

  const auto advance = [&](const std::string& from, Edit& edit) -> std::optional<std::string> {
    PastItems past({host.store(), *source}, TokensOf(replica), from, time);
    for (; past.valid() && !pace.spent(); past.Next()) {
      const size_t before = edit.bytes();
      if (past.item()) edit.Add(EffectOf(target, past.position(), std::nullopt, past.item()));
      pace.Spend(edit.bytes() - before);
    }
    if (!past.valid()) return std::nullopt;
    return past.position();
  };
  StepMark(*replica.leadership(), writer, store::BackfillKey(replica.id(), target.id()), advance);
}

// Each item is written as a user would write it, so its indexes, its stream and its history follow.
void StepRewind(Host& host, Replica& replica, Writer& writer, HistoryKeeper& keeper,
                const cluster::Table& table, Pace& pace) {
  const wire::Rewind& rewind = table.entry.rewind();
  if (!keeper.Seal(table, rewind.stamp()) || !keeper.HasWholeIndex(table)) return;

  Leadership& leadership = *replica.leadership();
  const std::string mark_key = store::RewindKey(replica.id(), table.history(), rewind.since());
  const auto advance = [&](const std::string& from, Edit& edit) -> std::optional<std::string> {
    if (from.empty()) {
      leadership.Clear({store::RewindKey(replica.id(), table.history(), 0), mark_key},
                       edit.changes());
    }
    ChangedItems changed(
        {host.store(), table}, replica.id(),
        {TokensOf(replica), rewind.key_prefix(), rewind.time(), rewind.stamp() - 1}, from);
    for (; changed.valid() && !pace.spent() && edit.has_room_for_record(); changed.Next()) {
      std::optional<TableHistory::Undo> past = changed.FirstChange();
      const size_t before = edit.bytes();
      const size_t read = past ? BytesOf(past->item) : 0;
      if (past) {
        const auto current = leadership.Latest(store::ItemKey(table.id(), changed.key()));
        Effect effect = EffectOf(table, std::string(changed.key()),
                                 StoredItem::FromRowIfAny(current), std::move(past->item));
        effect.stamp = rewind.stamp();
        if (effect.undo) writer.Stage(effect, leadership, edit);
      }
      pace.Spend(std::max(read, edit.bytes() - before));
    }
    if (!changed.valid()) return std::nullopt;
    return std::string(changed.position());
  };
  StepMark(leadership, writer, mark_key, advance);
}

}  // namespace roundel::node
