#pragma once

#include <optional>
#include <string>
#include <vector>

#include "item/expression.h"
#include "node/partition/vector_cache.h"

namespace roundel::node {

// One node's part of one search: the best entries in some ranges of a vector index. Every hit is
// scored from its row, so the cache only says where to look. One thread at a time may use it.
class VectorSearch {
 public:
  // `ranges` are in order, and each lies within a partition. The index must outlive the search.
  static absl::StatusOr<VectorSearch> Of(const cluster::Index& index, const wire::Search& request,
                                         std::vector<store::Range> ranges);

  // Searches what the cache has loaded. The cache must have had all the news until now.
  void SearchCache(const store::Reader& store, VectorCache& cache);
  // Then reads the rest of the rows, each time for about `work` (work.h). Gives how many it read.
  uint64_t ScanRows(const store::Store& store, uint64_t work);
  bool finished() const { return ranges_.empty(); }

  // Of the hits so far.
  size_t bytes() const;
  wire::Hits Finish() &&;

 private:
  VectorSearch(const item::VectorSchema& schema, const wire::Search& request,
               std::vector<store::Range> ranges);

  // Keeps the entry if it is among the best so far. Says whether it meets the condition.
  bool Offer(std::string_view key, VectorEntry entry);
  std::string ResultOf(VectorEntry entry) const;

  const item::VectorSchema* schema_;
  vector::Point query_;
  size_t count_;
  item::Item condition_;
  std::optional<item::Projection> projection_;
  // What is left to search.
  std::vector<store::Range> ranges_;
  // Best first.
  std::vector<wire::Hits::Hit> hits_;
};

}  // namespace roundel::node
