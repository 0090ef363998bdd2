#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/task.h"
#include "node/partition/request_tokens.h"
#include "node/replica/service.h"

namespace roundel::node {

// A leader's part in the transactions that its partition decides (docs/transactions.md). It keeps
// the record of a commit until it has seen every participant apply it.
class Decider {
 public:
  Decider(Host& host, const Replica& replica);

  // For the partition, as its leadership begins and ends.
  void Begin(Leadership& leadership);
  void End();
  bool idle() const { return unfinished_.empty() && untrimmed_.empty(); }
  bool busy() const { return tasks_.running() > 0; }
  // Deletes the records that are no longer needed.
  void Trim(Leadership& leadership);

  // For an attempt that has no retry record in `generation` or the one before.
  WriteResult Decide(const wire::Request& request, uint64_t generation);
  // Once a decision is committed: waits until the attempt that it names is applied everywhere.
  void Complete(const wire::Decision& decision, Leadership::Done done);

 private:
  struct Unfinished {
    wire::Decide decide;
    bool driven = false;
    std::vector<Leadership::Done> waiters;
  };

  Task<> Drive(wire::Decide decide);

  Host& host_;
  const Replica& replica_;
  std::optional<RequestTokens> tokens_;
  // By attempt.
  std::map<std::string, Unfinished> unfinished_;
  std::vector<std::string> untrimmed_;
  // Counts leaderships, so that a task knows when its own has ended.
  uint64_t ended_ = 0;
  TaskScope tasks_;
};

}  // namespace roundel::node
