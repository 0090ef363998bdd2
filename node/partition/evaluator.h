#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/catalog.h"
#include "node/partition/effect.h"

namespace roundel::node {

struct Evaluation {
  // With its charges.
  wire::Reply reply;
  // Nothing if the write fails its condition, or is only a check.
  std::optional<Effect> effect;
};

// Decides a write to the item whose row is `old_row`.
absl::StatusOr<Evaluation> EvaluateWrite(const cluster::Table& table, const wire::Write& write,
                                         const std::optional<std::string>& old_row);

// Evaluates the writes of one request: at once while that is quick, and otherwise later, off the
// replica's loop. The request is then evaluated again, and a result counts only if the table and
// the item are still what it was worked out from. The request must stay in place meanwhile.
class Evaluator {
 public:
  // Begins a pass, which may do this much work (node/partition/work.h).
  void SetBudget(uint64_t work) { work_left_ = work; }
  // Nothing if the write is deferred. `table` is in `catalog`.
  std::optional<absl::StatusOr<Evaluation>> Evaluate(const cluster::CatalogPtr& catalog,
                                                     const cluster::Table& table,
                                                     const wire::Write& write,
                                                     std::optional<std::string> old_row);

  bool has_deferred() const { return !deferred_.empty(); }
  // Evaluates the first write that was deferred. For any thread.
  void RunDeferred();

 private:
  struct Draft {
    cluster::CatalogPtr catalog;
    const cluster::Table* table = nullptr;
    std::optional<std::string> old_row;
    std::optional<absl::StatusOr<Evaluation>> result;
  };

  uint64_t work_left_ = 0;
  std::map<const wire::Write*, Draft> drafts_;
  std::vector<const wire::Write*> deferred_;
};

}  // namespace roundel::node
