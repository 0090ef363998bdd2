#pragma once

#include <optional>

#include "base/loop.h"
#include "node/replica/generations.h"
#include "roundel/wire/records.pb.h"

namespace roundel::node {

// A leader's memory of the ClientRequestTokens under which transactions have committed at its
// partition. Each lasts ten minutes.
//
// No time of day is trusted with that. The leaders add what their steady clocks measure to a count
// in the log, so a change of leader makes a token last some seconds longer, and never shorter.
class RequestTokens {
 public:
  RequestTokens(Loop& loop, Leadership& leadership, const wire::Partition& group);

  // What an earlier commit under the transaction's name means for it, once `changes` are committed.
  // First attempts are told apart as in RetryRecords.
  std::optional<wire::Decision> Find(const wire::Transaction& transaction,
                                     store::Batch& changes) const;
  void Add(const wire::Decide& commit, store::Batch& changes);

  // Saves the count now and then, and deletes old rows.
  void Tick(const store::Reader& applied);

 private:
  uint64_t NowMillis() const;
  void SaveClock(store::Batch& changes);
  void Put(const wire::Transaction& transaction, wire::Decision kept, store::Batch& changes) const;

  Loop& loop_;
  Leadership& leadership_;
  PartitionId partition_;
  Generations rows_;
  wire::TokenClock saved_;
  // When the count would have been zero, had this leader measured all of it.
  Instant origin_;
};

}  // namespace roundel::node
