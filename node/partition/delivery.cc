#include "node/partition/delivery.h"

#include <map>
#include <string_view>
#include <utility>

#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {

std::optional<wire::Reply> TakeDelivery(const wire::Request& request, PartitionId partition,
                                        Gate& gate, Leadership& leadership, Edit& edit) {
  const std::string mark_key = store::DeliveredKey(partition, {request.deliver().source()});
  const uint64_t mark = store::DecodeNumber(leadership.Latest(mark_key));
  uint64_t highest = mark;
  // Only the last change to each row.
  std::map<std::pair<TableId, std::string_view>, const Content*> rows;
  std::vector<std::pair<const cluster::Table*, const wire::IndexChange*>> expiries;
  for (const wire::IndexChange& change : request.deliver().changes()) {
    if (change.sequence() <= mark) continue;
    highest = change.sequence();
    Gate::TableOrRefusal found = gate.FindForWrite(request, {change.index()}, leadership);
    if (auto* refusal = std::get_if<wire::Reply>(&found)) {
      if (refusal->outcome() != wire::NO_SUCH_TABLE) return std::move(*refusal);
      continue;
    }
    if (change.has_expiry()) {
      const cluster::Table& table = *std::get<const cluster::Table*>(found);
      if (table.entry.ttl_since() < change.expiry().since()) return ReplyOf(wire::NOT_READY);
      if (table.entry.ttl_since() == change.expiry().since())
        expiries.emplace_back(&table, &change);
      continue;
    }
    rows[{TableId{change.index()}, change.key()}] = change.has_put() ? &change.put() : nullptr;
  }

  for (const auto& [place, next] : rows) {
    const auto& [index, key] = place;
    std::optional<uint64_t> old_size;
    if (const auto old = leadership.Latest(store::ItemKey(index, key))) {
      old_size = StoredItem::FromRow(*old).size;
    }
    edit.SetRow(index, key, old_size, next);
  }
  // The item may have changed since. Expiry drops a row that no longer fits it.
  for (const auto& [table, change] : expiries) {
    edit.MoveExpiry(*table, change->key(), std::nullopt, change->expiry().unix_seconds());
  }
  edit.changes().Put(mark_key, store::EncodeNumber(highest));
  return std::nullopt;
}

}  // namespace roundel::node
