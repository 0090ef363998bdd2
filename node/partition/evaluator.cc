#include "node/partition/evaluator.h"

#include "item/evaluate.h"
#include "item/expression_codec.h"
#include "node/partition/work.h"

namespace roundel::node {
namespace {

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
  put_off_.push_back(&write);
  return std::nullopt;
}

void Evaluator::CatchUp() {
  const wire::Write& write = *put_off_.front();
  put_off_.erase(put_off_.begin());
  Draft& draft = drafts_.at(&write);
  draft.result = EvaluateWrite(*draft.table, write, draft.old_row);
}

}  // namespace roundel::node
