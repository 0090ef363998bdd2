// What BatchGetItem and BatchWriteItem share.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/status/status.h>

#include <string>
#include <utility>
#include <vector>

#include "router/ops/call_partition.h"

namespace roundel::router {

// A batch may name an item once.
class DistinctKeys {
 public:
  // Takes an encoded key.
  absl::Status Add(const Table& table, const std::string& key);

 private:
  absl::flat_hash_set<std::pair<TableId, std::string>> seen_;
};

// The context for the item at `place` in a batch, which an injected fault may leave unprocessed.
// The first is spared, since a batch of which nothing is processed fails as a whole.
Context ContextOfItem(Context batch, size_t place);

// Adds up how the parts of a batch fared.
class BatchTally {
 public:
  void Processed(const ConsumedCapacity& cost);
  void Failed(const absl::Status& status);

  // OK if some part was processed, and every other is known to have had no effect.
  absl::Status status() const;
  Duration retry_after() const { return retry_after_; }
  // By table.
  const std::vector<ConsumedCapacity>& consumed() const { return consumed_; }

 private:
  std::vector<ConsumedCapacity> consumed_;
  absl::Status first_failure_;
  absl::Status unknown_outcome_;
  Duration retry_after_{};
};

// Bounds a batch's answer as text, in which items can take forty times their size.
class AnswerText {
 public:
  // Counts the item, unless the answer is full.
  bool Takes(const item::EncodedItem& item) {
    if (full()) return false;
    // Even a hundred such items cannot fill it, so they need not be measured.
    if (item.bytes().size() > (4 << 10)) bytes_ += item.TextBytes();
    return true;
  }
  bool full() const { return bytes_ >= (32 << 20); }

 private:
  size_t bytes_ = 0;
};

}  // namespace roundel::router
