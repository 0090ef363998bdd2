#include "tests/sim/searches.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/status.h"
#include "item/vector.h"

namespace roundel::sim {
namespace {

// So few that no search may be approximate.
constexpr int kSearchedItems = 40;
constexpr int kSearchedDimensions = 3;
constexpr int kFilterValues = 3;

// Apart from the product's own. The vectors are of small integers, so no sum is rounded.
float DistanceBetween(const std::vector<float>& a, const std::vector<float>& b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return static_cast<float>(std::sqrt(sum));
}

}  // namespace

wire::Index VectorIndex(std::string name, uint32_t dimensions,
                        wire::Index::Vector::Distance distance) {
  wire::Index index;
  index.set_name(std::move(name));
  wire::Index::Vector& vector = *index.mutable_vector();
  vector.set_attribute("e");
  vector.set_dimensions(dimensions);
  vector.set_distance(distance);
  *vector.add_filters() = NumberKey("f");
  return index;
}

router::PutItemRequest PutVector(const Key& key, int64_t value, const std::vector<float>& vector,
                                 int64_t filter) {
  router::PutItemRequest put = Put(key, value);
  put.item.Put("e", item::ListOf(vector));
  put.item.Put("f", item::Number(filter));
  return put;
}

router::SearchVectorsRequest Search(std::string table, std::string index, std::vector<float> vector,
                                    int64_t top_k, std::optional<int64_t> filter) {
  router::SearchVectorsRequest request{std::move(table), std::move(index), std::move(vector),
                                       top_k};
  if (filter) {
    request.condition_expression = "f = :f";
    request.substitutions.values.Put(":f", item::Number(*filter));
  }
  return request;
}

Searches::Searches(Cluster& cluster)
    : Workload(cluster, Create("searches")), slots_(kSearchedItems) {}

Task<> Searches::Step() {
  if (!searchable_ && Fresh() > kSearchedItems && world().OneIn(8)) {
    co_await AddIndexOnce();
  } else if (world().OneIn(2)) {
    co_await SearchOnce();
  } else {
    co_await Write();
  }
}

// It is refused until the cluster is at level 2, and once it is there.
Task<> Searches::AddIndexOnce() {
  router::UpdateTableRequest add = AddIndex(table(), VectorIndex("near", kSearchedDimensions));
  const auto added = co_await cluster().AnyRouter().Send(std::move(add));
  if (added.ok()) world().Count("vector indexes added");
}

std::vector<float> Searches::AnyVector() {
  std::vector<float> vector(kSearchedDimensions);
  for (float& element : vector) element = static_cast<float>(world().Below(41) - 20);
  return vector;
}

// An item has one write at a time, so an answered write ends every answered one before it.
Task<> Searches::Write() {
  const int number = world().Below(kSearchedItems);
  Slot& slot = slots_[number];
  if (std::exchange(slot.being_written, true)) co_return;
  const Key key{table(), std::to_string(number / 2), number};
  slot.versions.push_back({.filter = world().Below(kFilterValues), .from = Fresh()});
  Version& version = slot.versions.back();

  absl::Status status;
  if (world().OneIn(4)) {
    router::DeleteItemRequest erase = Delete(key);
    status = (co_await Send(std::move(erase))).status();
  } else {
    version.vector = AnyVector();
    router::PutItemRequest put = PutVector(key, version.from, version.vector, version.filter);
    status = (co_await Send(std::move(put))).status();
  }
  slot.being_written = false;
  if (status.ok()) {
    for (Version& earlier : slot.versions) {
      if (earlier.answered) earlier.until = std::min(earlier.until, Fresh());
    }
    version.answered = true;
  } else if (!OutcomeUnknown(status)) {
    slot.versions.pop_back();
  }
}

Task<bool> Searches::SearchOnce() {
  const std::vector<float> query = AnyVector();
  const int top_k = world().OneIn(4) ? kSearchedItems : 1 + world().Below(8);
  std::optional<int64_t> filter;
  if (world().OneIn(3)) filter = world().Below(kFilterValues);
  router::SearchVectorsRequest request = Search(table(), "near", query, top_k, filter);

  const int64_t began = Fresh();
  const auto response = co_await cluster().AnyRouter().Send(std::move(request), 3s);
  if (response.ok()) {
    searchable_ = true;
    world().Count("searches checked");
    Judge(query, filter, top_k, began, *response);
  } else if (const std::string_view why = MessageOf(response.status());
             !router::DescribeError(response.status()).retryable && !why.ends_with("index: near")) {
    // A router that is cut off from the catalog may take the index to be absent or backfilling.
    Fail(fmt::format("a search ended with {}", why));
  }
  co_return response.ok();
}

void Searches::Judge(const std::vector<float>& query, std::optional<int64_t> filter, size_t top_k,
                     int64_t began, const router::SearchVectorsResponse& response) {
  constexpr float kNever = std::numeric_limits<float>::infinity();
  const auto score_of = [&](const Version& version) {
    const bool matches =
        !version.vector.empty() && filter.value_or(version.filter) == version.filter;
    return matches ? DistanceBetween(query, version.vector) : kNever;
  };
  const auto& results = response.results;
  if (results.size() > top_k ||
      !std::ranges::is_sorted(results, {}, &router::SearchResult::score)) {
    Fail("a search's results are too many, or out of order");
  }

  std::set<int64_t> returned;
  for (const router::SearchResult& result : results) {
    const item::Item item = result.item.Decode();
    const int64_t number = *ValueOf(item, "s");
    const auto is_result = [&](const Version& version) {
      return version.until > began && ValueOf(item) == version.from &&
             score_of(version) == result.score;
    };
    if (!returned.insert(number).second ||
        std::ranges::none_of(slots_[number].versions, is_result)) {
      Fail(fmt::format("a search returned item {} as it no longer was, or twice", number));
    }
  }

  const float worst = results.size() == top_k ? results.back().score : kNever;
  const auto may_be_left_out = [&](const Version& version) {
    return version.until > began && score_of(version) >= worst;
  };
  for (int number = 0; number < kSearchedItems; ++number) {
    if (!returned.contains(number) &&
        std::ranges::none_of(slots_[number].versions, may_be_left_out)) {
      Fail(fmt::format("a search missed item {}, which an exact one finds", number));
    }
  }
}

absl::Status Searches::Check() {
  if (cluster().catalog().level() < cluster::kHighestLevel) return absl::OkStatus();
  if (!searchable_) {
    cluster().Execute(AddIndex(table(), VectorIndex("near", kSearchedDimensions))).IgnoreError();
  }
  for (const Instant deadline = world().now() + 30s; !cluster().Await(SearchOnce());) {
    if (world().now() >= deadline) return absl::DataLossError("no search succeeds");
    world().RunFor(1s);
  }
  return absl::OkStatus();
}

}  // namespace roundel::sim
