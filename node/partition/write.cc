#include "node/partition/write.h"

#include <algorithm>

#include "base/status.h"
#include "item/codec.h"
#include "item/evaluate.h"
#include "item/expression_codec.h"
#include "node/capacity/units.h"
#include "node/partition/stored_item.h"

namespace roundel::node {
namespace {

// `old` is empty if the item does not exist.
absl::StatusOr<item::Item> Updated(const wire::Write::Update& update, item::Item old) {
  if (old.empty()) {
    ASSIGN_OR_RETURN(old, item::DecodeItem(update.key_item()));
  }
  if (update.expression().empty()) return old;
  ASSIGN_OR_RETURN(const item::Update actions, item::DecodeUpdate(update.expression()));
  return item::Apply(actions, old);
}

absl::StatusOr<bool> Holds(const std::string& encoded_condition, const item::Item& item) {
  if (encoded_condition.empty()) return true;
  ASSIGN_OR_RETURN(const item::Condition condition, item::DecodeCondition(encoded_condition));
  return item::Matches(condition, item);
}

}  // namespace

absl::StatusOr<wire::Reply> EvaluateWrite(const wire::Write& write, const std::string& key,
                                          const std::optional<std::string>& old_row,
                                          uint64_t version, store::Batch& changes) {
  const StoredItem old = old_row ? StoredItem::FromRow(*old_row) : StoredItem{};
  // A plain put or delete never decodes an item.
  const bool inspects = write.has_update() || !write.condition().empty();
  item::Item old_item = old_row && inspects ? old.Decode() : item::Item{};
  ASSIGN_OR_RETURN(const bool allowed, Holds(write.condition(), old_item));

  StoredItem next{.version = version};
  std::string updated_bytes;
  if (write.has_put()) {
    next.size = write.put().size();
    next.bytes = write.put().item();
  } else if (write.has_update()) {
    // Also when the condition failed, which costs what the write would have.
    const absl::StatusOr<item::Item> updated = Updated(write.update(), std::move(old_item));
    if (allowed && !updated.ok()) return updated.status();
    if (updated.ok()) next.size = item::ItemSize(*updated);
    if (allowed) next.bytes = updated_bytes = item::EncodeItem(*updated);
  } else if (!write.has_erase()) {
    return absl::UnimplementedError("this node's release does not support the write");
  }

  wire::Reply reply;
  *reply.mutable_charge() =
      capacity::WriteCharge(allowed || old_row ? std::max(old.size, next.size) : 0);
  if (old_row && (allowed ? write.return_old() : write.return_old_if_condition_fails())) {
    reply.set_item(std::string(old.bytes));
  }
  if (!allowed) {
    reply.set_outcome(wire::CONDITION_FAILED);
  } else if (!write.has_erase()) {
    changes.Put(key, next.ToRow());
    if (write.return_new()) reply.set_new_item(std::string(next.bytes));
  } else if (old_row) {
    changes.Delete(key);
  }
  return reply;
}

}  // namespace roundel::node
