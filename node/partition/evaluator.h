#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/catalog.h"
#include "node/partition/write.h"

namespace roundel::node {

// Evaluates the writes of one request: at once while that is quick, and otherwise later, off the
// replica's loop. The request is then judged again, and a result counts only if the table and the
// item are still what it was worked out from. The request must stay in place meanwhile.
class Evaluator {
 public:
  // Begins a judging, which may do this much work (node/partition/work.h).
  void Allow(uint64_t work) { work_left_ = work; }
  // Nothing if the write is put off. `table` is in `catalog`.
  std::optional<absl::StatusOr<Evaluation>> Evaluate(const cluster::CatalogPtr& catalog,
                                                     const cluster::Table& table,
                                                     const wire::Write& write,
                                                     std::optional<std::string> old_row);

  bool behind() const { return !put_off_.empty(); }
  // Evaluates the first write that was put off. For any thread.
  void CatchUp();

 private:
  struct Draft {
    cluster::CatalogPtr catalog;
    const cluster::Table* table = nullptr;
    std::optional<std::string> old_row;
    std::optional<absl::StatusOr<Evaluation>> result;
  };

  uint64_t work_left_ = 0;
  std::map<const wire::Write*, Draft> drafts_;
  std::vector<const wire::Write*> put_off_;
};

}  // namespace roundel::node
