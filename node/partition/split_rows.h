// What becomes of a partition's rows in a split. docs/disk-format.md gives the rule for each kind.
#pragma once

#include <absl/functional/function_ref.h>

#include <deque>

#include "node/partition/statistics.h"
#include "node/store/store.h"

namespace roundel::node {

// Counts the rows of every table, index and backup whose tokens lie in a range, bit by bit. It
// belongs to one thread at a time.
class Census {
 public:
  // It notes the token at every `sample_bytes`, unless that is zero. `view` must outlive it.
  Census(const store::Reader& view, Token first, Token last, uint64_t sample_bytes = 0);

  bool done() const { return ranges_.empty(); }
  // Reads about so many bytes.
  void Advance(uint64_t bytes);

  RowCounts& counts() { return counts_; }
  std::vector<Token>& samples() { return samples_; }

 private:
  const store::Reader& view_;
  uint64_t sample_bytes_;
  std::deque<store::Range> ranges_;
  RowCounts counts_;
  uint64_t unsampled_bytes_ = 0;
  std::vector<Token> samples_;
};

// The first token of the upper half, by the median of `samples` or else by the middle of the range.
// A token that most of the samples share gets a partition of its own within two splits.
Token SplitPoint(const wire::Partition& group, std::vector<Token> samples);

// The parent's rows as the split finds them: those in `store`, and any that are `proposed`.
struct ParentRows {
  PartitionId id;
  const store::Reader& store;
  std::vector<std::string_view> proposed;
  absl::FunctionRef<std::optional<std::string>(std::string_view key)> latest;
};

// Adds what gives the child its rows. `upper` counts the child's items. The work grows with the
// number of tables and of partitions, but not with the number of items or requests.
void DivideRows(const ParentRows& parent, const wire::Partition& child, const RowCounts& upper,
                store::Batch& changes);

}  // namespace roundel::node
