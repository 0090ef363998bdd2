#include "node/partition/vector_search.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/status.h"
#include "cluster/table_limits.h"
#include "item/codec.h"
#include "item/evaluate.h"
#include "item/expression_codec.h"
#include "node/partition/work.h"
#include "node/store/keys.h"

namespace roundel::node {

VectorSearch::VectorSearch(const item::VectorSchema& schema, const wire::Search& request,
                           std::vector<store::Range> ranges)
    : schema_(&schema),
      query_(std::vector<float>(request.vector().begin(), request.vector().end())),
      count_(request.top_k()),
      ranges_(std::move(ranges)) {}

absl::StatusOr<VectorSearch> VectorSearch::Of(const cluster::Index& index,
                                              const wire::Search& request,
                                              std::vector<store::Range> ranges) {
  const std::optional<item::VectorSchema>& schema = index.schema.vector;
  if (!schema || std::cmp_not_equal(request.vector_size(), schema->dimensions) ||
      request.top_k() == 0) {
    return Invalid("The search does not fit the index {}", index.entry.name());
  }
  VectorSearch search(*schema, request, std::move(ranges));
  ASSIGN_OR_RETURN(search.condition_, item::DecodeItem(request.condition()));
  if (!request.projection().empty()) {
    ASSIGN_OR_RETURN(search.projection_, item::DecodeProjection(request.projection()));
  }
  return search;
}

void VectorSearch::SearchCache(const store::Reader& store, VectorCache& cache) {
  std::vector<store::Range> loaded;
  loaded.reserve(ranges_.size());
  for (store::Range& range : ranges_) {
    loaded.push_back({range.begin, cache.LoadedUntil(range)});
    range.begin = loaded.back().end;
  }
  const auto is_empty = [](const store::Range& range) { return range.begin == range.end; };
  std::erase_if(ranges_, is_empty);
  if (std::ranges::all_of(loaded, is_empty)) return;

  std::set<const std::string*> checked;
  // Usually it has, and then a walk need not compare the key of each entry that it meets.
  const bool has_all = cache.IsWithin(loaded);
  const auto wanted = [&](const std::string& key) {
    if (checked.contains(&key)) return false;
    if (has_all) return true;
    const auto range = std::ranges::upper_bound(loaded, key, {}, &store::Range::end);
    return range != loaded.end() && range->begin <= key;
  };
  // A write since the news may have changed a candidate's row. The row then counts as it is now,
  // and the cache is asked for one more, which that candidate may have displaced.
  for (size_t missing = count_; missing > 0;) {
    const std::vector<VectorCache::Candidate> candidates =
        cache.Nearest(query_, condition_, missing, wanted);
    const bool were_all = candidates.size() < missing;
    for (const auto& [key, point] : candidates) {
      checked.insert(&key);
      const std::optional<std::string> row = store.Get(key);
      if (!row) continue;
      VectorEntry entry = VectorEntry::FromRow(*schema_, *row);
      const bool unmoved = entry.point == point;
      if (Offer(key, std::move(entry)) && unmoved) --missing;
    }
    if (were_all) break;
  }
}

// Each call reads the rows as they are then. It still meets each key once.
uint64_t VectorSearch::ScanRows(const store::Store& store, uint64_t work) {
  const std::unique_ptr<store::Reader> view = store.Pin();
  uint64_t rows = 0;
  for (uint64_t done = 0; !ranges_.empty() && done <= work; done += work::kRow) {
    const auto row = view->Scan(ranges_.back(), store::Direction::kForward);
    for (; row->valid() && done <= work; row->Next(), ++rows) {
      Offer(row->key(), VectorEntry::FromRow(*schema_, row->value()));
      done += work::OfVectorRow(row->value().size());
    }
    if (row->valid()) {
      ranges_.back().begin = row->key();
    } else {
      ranges_.pop_back();
    }
  }
  return rows;
}

bool VectorSearch::Offer(std::string_view key, VectorEntry entry) {
  for (const auto& [name, value] : condition_) {
    const item::Value* found = entry.attributes.Find(name);
    if (found == nullptr || *found != value) return false;
  }
  const double distance = vector::ExactDistance(schema_->distance, query_, entry.point);
  const auto worse = std::ranges::upper_bound(hits_, distance, {}, &wire::Hits::Hit::distance);
  if (std::cmp_equal(worse - hits_.begin(), count_)) return true;

  wire::Hits::Hit& hit = *hits_.emplace(worse);
  hit.set_distance(distance);
  hit.set_key(std::string(store::KeyInTable(key)));
  hit.set_size(static_cast<uint32_t>(entry.size));
  hit.set_item(ResultOf(std::move(entry)));
  if (hits_.size() > count_) hits_.pop_back();

  // Later offers only put more ahead of a hit, so one that is past the limit stays past it.
  size_t bytes = 0;
  for (wire::Hits::Hit& each : hits_) {
    bytes += each.has_item() ? each.item().size() : cluster::kMaxSearchResultBytes + 1;
    if (bytes <= cluster::kMaxSearchResultBytes) continue;
    // Clearing alone would keep the memory.
    std::string().swap(*each.mutable_item());
    each.clear_item();
  }
  return true;
}

std::string VectorSearch::ResultOf(VectorEntry entry) const {
  if (!projection_) return item::EncodeItem(entry.attributes);
  if (std::ranges::count(projection_->paths, schema_->attribute, &item::Path::attribute) != 0) {
    entry.attributes.Put(schema_->attribute, item::ListOf(entry.point.values()));
  }
  return item::EncodeItem(item::Project(*projection_, entry.attributes));
}

size_t VectorSearch::bytes() const {
  size_t bytes = 0;
  for (const wire::Hits::Hit& hit : hits_) bytes += hit.item().size();
  return bytes;
}

wire::Hits VectorSearch::Finish() && {
  wire::Hits hits;
  for (wire::Hits::Hit& hit : hits_) *hits.add_hits() = std::move(hit);
  return hits;
}

}  // namespace roundel::node
