#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "node/replica/leadership.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// How many rows of a table or an index a partition holds, and their size. A change in them is one
// too, modulo 2^64.
struct RowCount {
  static RowCount FromRow(const std::optional<std::string>& row);
  // For a row that goes from one size to another. Without one, it is absent.
  static RowCount OfChange(std::optional<uint64_t> from, std::optional<uint64_t> to);
  std::string ToRow() const;

  RowCount& operator+=(RowCount other) {
    count += other.count;
    bytes += other.bytes;
    return *this;
  }

  uint64_t count = 0;
  uint64_t bytes = 0;
};

using RowCounts = std::map<TableId, RowCount>;

// A leader's running figures of its partition's size and load, from which the catalog plans splits
// and moves. They include all that it has proposed.
class Statistics {
 public:
  void Begin(Instant now);

  void NoteRequest(Token token, double units);
  void NoteRow(TableId table, Token token, RowCount growth);
  // Once an entry that drops whole tables has been applied.
  void ForgetBytes() { bytes_.reset(); }

  using Sizes = absl::flat_hash_map<TableId, uint64_t>;
  // Of each table, index, backup and history.
  const Sizes& BytesByTable(PartitionId partition, const store::Reader& store,
                            const Leadership& leadership);
  // The load is that which the last report has.
  wire::PartitionLoad Describe(const wire::Partition& group, const store::Reader& store,
                               const Leadership& leadership);
  // Once a second. Gives nothing if there is no news, and the last was lately.
  std::optional<wire::PartitionLoad> Report(const wire::Partition& group,
                                            const store::Reader& store,
                                            const Leadership& leadership, Instant now);
  // Of the last few requests.
  const std::vector<Token>& recent_tokens() const { return recent_tokens_; }

  // For a split: sums the growth of the rows whose tokens are at least `first`, from now on.
  void WatchFrom(Token first);
  const RowCounts& watched() const { return watched_; }
  void StopWatching();

 private:
  // Nothing until the tallies have been read.
  std::optional<Sizes> bytes_;
  double units_ = 0;
  Instant units_since_;
  uint64_t units_per_second_ = 0;
  std::vector<Token> recent_tokens_;
  size_t requests_ = 0;
  wire::PartitionLoad reported_;
  Instant reported_at_ = Instant::min();
  std::optional<Token> watched_from_;
  RowCounts watched_;
};

}  // namespace roundel::node
