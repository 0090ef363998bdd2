#include "node/partition/evaluator.h"

#include <algorithm>

#include "base/status.h"
#include "item/codec.h"
#include "item/evaluate.h"
#include "item/expression_codec.h"
#include "node/capacity/units.h"
#include "node/partition/stored_item.h"
#include "node/partition/work.h"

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

// What an allowed write does. `next_item` is empty unless the write is an update.
absl::StatusOr<Effect> EffectOfWrite(const cluster::Table& table, const wire::Write& write,
                                     const std::optional<StoredItem>& old, item::Item next_item) {
  std::optional<Content> next;
  if (write.has_update()) {
    next = ContentOf(next_item);
  } else if (write.has_put()) {
    next = write.put();
    if (table.derives_rows()) {
      ASSIGN_OR_RETURN(next_item, item::DecodeItem(next->item()));
    }
  } else if (!write.has_erase()) {
    return absl::UnimplementedError("this node's release does not support the write");
  }
  for (const cluster::Index& index : table.indexes) {
    if (index.deleting()) continue;
    absl::Status fits = ValidateIndexKeyOfItem(index.entry.name(), index.schema, next_item);
    if (fits.ok()) continue;
    // An item that was unfit for the index before the index came can still be updated otherwise.
    const bool as_before =
        write.has_update() && old &&
        ValidateIndexKeyOfItem(index.entry.name(), index.schema, old->Decode()) == fits;
    if (!as_before) return fits;
  }
  return EffectOf(table, write.key(), old, std::move(next), next_item);
}

// It may be reckoned too high if that is still within `enough`. A plain put or delete is free,
// since it only copies, which has to be done on the loop anyway.
uint64_t WorkOf(const cluster::Table& table, const wire::Write& write, uint64_t old_bytes,
                uint64_t enough) {
  const std::string& condition = write.condition();
  const uint64_t new_bytes = write.put().item().size() + write.update().expression().size();
  uint64_t work = work::kDecoding * condition.size();
  if (write.has_update()) work += work::kUpdating * (old_bytes + new_bytes);
  if (table.derives_rows()) {
    work += (work::kDecoding + table.indexes.size()) * (old_bytes + new_bytes);
  }
  if (condition.empty() || work > enough) return work;
  work += work::kDecoding * old_bytes;
  // No operand takes less than a byte.
  if (const uint64_t most = work + condition.size() * old_bytes; most <= enough) return most;
  const absl::StatusOr<item::Condition> decoded = item::DecodeCondition(condition);
  return work + (decoded.ok() ? item::CountOperands(*decoded) : 0) * old_bytes;
}

}  // namespace

absl::StatusOr<Evaluation> EvaluateWrite(const cluster::Table& table, const wire::Write& write,
                                         const std::optional<std::string>& old_row) {
  const std::optional<StoredItem> old = StoredItem::FromRowIfAny(old_row);
  // A plain put or delete never decodes an item.
  const bool inspects = write.has_update() || !write.condition().empty();
  item::Item old_item = old && inspects ? old->Decode() : item::Item{};
  ASSIGN_OR_RETURN(const bool allowed, Holds(write.condition(), old_item));

  uint64_t next_size = write.put().size();
  item::Item next_item;
  if (write.has_update()) {
    // Also when the condition failed, which costs what the write would have.
    absl::StatusOr<item::Item> updated = Updated(write.update(), std::move(old_item));
    if (allowed && !updated.ok()) return updated.status();
    if (updated.ok()) next_item = *std::move(updated);
    next_size = item::ItemSize(next_item);
  }

  Evaluation result;
  wire::Reply& reply = result.reply;
  if (!old && !allowed) next_size = 0;
  *reply.mutable_charge() = capacity::WriteCharge(std::max(old ? old->size : 0, next_size));
  if (old && (allowed ? write.return_old() : write.return_old_if_condition_fails())) {
    reply.set_item(std::string(old->bytes));
  }
  if (!allowed) reply.set_outcome(wire::CONDITION_FAILED);
  if (!allowed || write.has_check()) return result;

  ASSIGN_OR_RETURN(result.effect, EffectOfWrite(table, write, old, std::move(next_item)));
  const Effect& effect = *result.effect;
  if (effect.charged_size) *reply.mutable_charge() = capacity::WriteCharge(*effect.charged_size);
  if (write.return_new() && effect.next) reply.set_new_item(effect.next->item());
  for (const Effect::OnIndex& change : effect.indexes) {
    wire::IndexCharge& part = *reply.add_index_charges();
    part.set_index(change.index->id().value);
    *part.mutable_charge() = change.charge();
  }
  return result;
}

std::optional<absl::StatusOr<Evaluation>> Evaluator::Evaluate(const cluster::CatalogPtr& catalog,
                                                              const cluster::Table& table,
                                                              const wire::Write& write,
                                                              std::optional<std::string> old_row) {
  if (const auto found = drafts_.find(&write); found != drafts_.end()) {
    const Draft& draft = found->second;
    if (draft.table == &table && draft.old_row == old_row) return draft.result;
  }
  const uint64_t work = WorkOf(table, write, old_row ? old_row->size() : 0, work_left_);
  if (work <= work_left_) {
    work_left_ -= work;
    return EvaluateWrite(table, write, old_row);
  }
  drafts_[&write] = {catalog, &table, std::move(old_row)};
  deferred_.push_back(&write);
  return std::nullopt;
}

void Evaluator::RunDeferred() {
  const wire::Write& write = *deferred_.front();
  deferred_.erase(deferred_.begin());
  Draft& draft = drafts_.at(&write);
  draft.result = EvaluateWrite(*draft.table, write, draft.old_row);
}

}  // namespace roundel::node
