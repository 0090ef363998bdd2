#include "node/partition/expiry.h"

#include <algorithm>
#include <optional>

#include "node/partition/entry_size.h"
#include "node/store/keys.h"

namespace roundel::node {
namespace {

constexpr int kExpiriesPerStep = 256;
// As on AWS, an earlier time is taken for a mistake.
constexpr uint64_t kOldestExpirySeconds = uint64_t{5} * 36525 * 864;

}  // namespace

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
    const std::optional<std::string> latest = leadership.Latest(store::ItemKey(table.id(), key));
    const std::optional<StoredItem> item = StoredItem::FromRowIfAny(latest);
    Effect effect = EffectOf(table, key, item, std::nullopt, {});
    bytes_read += effect.old_size.value_or(0);
    if (effect.old_expiry != due || now - due > kOldestExpirySeconds) {
      edit.changes().Delete(row->key());
      continue;
    }
    if (effect.record) effect.record->set_expired(true);
    writer.Apply(effect, leadership, edit);
  }
  earliest = first_locked.value_or(row->valid() ? std::string(row->key()) : PrefixEnd(prefix));
  if (edit.bytes() > 0) leadership.Commit(edit.Finish(), nullptr);
  return earliest >= not_due;
}

}  // namespace roundel::node
