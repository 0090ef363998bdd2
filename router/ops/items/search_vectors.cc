// SearchVectors asks each node's loop once for all the partitions that it leads, and merges.
#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "cluster/table_limits.h"
#include "item/codec.h"
#include "item/expression_codec.h"
#include "item/messages.h"
#include "router/errors.h"
#include "router/ops/call_partition.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

constexpr int64_t kMaxTopK = 100;

using SearchPart = wire::Search::Part;

SearchPart PartBetween(uint64_t first, uint64_t last) {
  SearchPart part;
  part.set_first_token(first);
  part.set_last_token(last);
  return part;
}

absl::StatusOr<Expressions> PrepareSearch(SearchVectorsRequest& request) {
  Constraints constraints;
  constraints.CheckTableName("tableName", request.table_name);
  constraints.CheckTableName("indexName", request.index_name);
  constraints.CheckRange("topK", request.top_k, 1);
  RETURN_IF_ERROR(constraints.status());
  if (request.top_k > kMaxTopK) {
    return Invalid(
        "Provided TopK value '{}' is out of valid range. The value must be between 1 and {} "
        "inclusive",
        request.top_k, kMaxTopK);
  }
  if (!std::ranges::all_of(request.vector, [](float each) { return std::isfinite(each); })) {
    return Invalid(
        "Search vector contains invalid values. All values in the search vector must be a 32-bit "
        "floating-point number attribute");
  }
  return ParseExpressions({.projection = request.projection_expression,
                           .search_condition = request.condition_expression,
                           .none_takes_values = "SearchConditionExpression is null"},
                          std::move(request.substitutions));
}

absl::StatusOr<const cluster::Index*> IndexToSearch(const Table& table, const std::string& name,
                                                    WallTime now) {
  const cluster::Index* index = table.FindIndex(name);
  if (index == nullptr || index->deleting() || cluster::IsAllocating(index->entry, now)) {
    return Invalid("The table does not have the specified index: {}", name);
  }
  if (!index->schema.vector) {
    return Invalid("SearchVectors operation not supported on this index type: {}", name);
  }
  if (index->creating()) return Invalid("Cannot search backfilling vector index: {}", name);
  return index;
}

absl::Status CheckSearchCondition(const item::IndexSchema& schema, const item::Item& condition) {
  std::vector<item::KeyAttribute> testable = schema.partition;
  testable.insert(testable.end(), schema.vector->filters.begin(), schema.vector->filters.end());
  for (const auto& [name, value] : condition) {
    const auto tested = std::ranges::find(testable, name, &item::KeyAttribute::name);
    if (tested == testable.end()) {
      return Invalid(
          "SearchConditionExpression must not contain any attributes that is not in SearchSchema. "
          "Invalid attribute: {}",
          item::Excerpt(name));
    }
    if (tested->type != value.type()) {
      return item::InvalidParameter("Condition parameter type does not match schema type");
    }
  }
  if (schema.partition.empty() || condition.Find(schema.partition[0].name) != nullptr) {
    return absl::OkStatus();
  }
  if (condition.empty()) {
    return Invalid("SearchConditionExpression must be provided when SearchSchema has a HASH key");
  }
  return Invalid("SearchConditionExpression must test the HASH key of the SearchSchema: {}",
                 schema.partition[0].name);
}

// A test of the table's own partition key leaves one partition to ask.
SearchPart TokensToSearch(const Table& table, const item::Item& condition) {
  const item::Value* key = condition.Find(table.schema.partition.name);
  if (key == nullptr) return PartBetween(0, std::numeric_limits<uint64_t>::max());
  const Token token = item::TokenOf(item::EncodePartitionKey(*key));
  return PartBetween(token.value, token.value);
}

// One for each loop that is thought to lead some of the tokens, which are in order.
std::vector<wire::Search> DivideSearch(cluster::Proxy& proxy, const wire::Search& common,
                                       const std::vector<SearchPart>& tokens) {
  std::map<std::pair<NodeId, uint64_t>, wire::Search> by_loop;
  for (const SearchPart& whole : tokens) {
    for (Token first{whole.first_token()};;) {
      const uint64_t last =
          std::min(whole.last_token(), proxy.catalog()->PartitionOf(first).last_token());
      wire::Search& search =
          by_loop.try_emplace(proxy.LeadingLoopOf(proxy.PartitionOf(first)), common).first->second;
      *search.add_parts() = PartBetween(first.value, last);
      if (last == whole.last_token()) break;
      first = {last + 1};
    }
  }
  std::vector<wire::Search> searches;
  searches.reserve(by_loop.size());
  for (auto& [loop, search] : by_loop) searches.push_back(std::move(search));
  return searches;
}

void AddUnsearched(const wire::Search& search, const wire::Reply& reply,
                   std::vector<SearchPart>& tokens) {
  for (int i = 0; i < search.parts_size(); ++i) {
    const SearchPart& part = search.parts(i);
    if (i >= reply.items_size() || reply.items(i).outcome() != wire::OK) {
      tokens.push_back(part);
    } else if (reply.items(i).last_token() < part.last_token()) {
      tokens.push_back(PartBetween(reply.items(i).last_token() + 1, part.last_token()));
    }
  }
}

// Each call covers at least the start of its first part, and teaches the proxy who leads the parts
// that it covers. So the rounds end, and the next search takes only one.
Answer<std::vector<wire::Hits::Hit>> GatherHits(Context context, const Table& table,
                                                const wire::Search& common, SearchPart whole) {
  std::vector<wire::Hits::Hit> best;
  for (std::vector<SearchPart> left(1, whole); !left.empty();) {
    const std::vector<wire::Search> searches = DivideSearch(context.proxy, common, left);
    std::vector<Answer<wire::Reply>> calls;
    for (const wire::Search& search : searches) {
      wire::Request request;
      *request.mutable_search() = search;
      calls.push_back(
          CallPartition(context, table, {search.parts(0).first_token()}, std::move(request)));
    }
    std::vector<absl::StatusOr<wire::Reply>> replies = co_await WhenAll(std::move(calls));
    left.clear();
    for (size_t i = 0; i < replies.size(); ++i) {
      CO_RETURN_IF_ERROR(replies[i].status());
      AddUnsearched(searches[i], *replies[i], left);
      std::ranges::move(*replies[i]->mutable_hits()->mutable_hits(), std::back_inserter(best));
    }
    std::ranges::sort(left, {}, &SearchPart::first_token);
    std::ranges::sort(best, {}, [](const wire::Hits::Hit& hit) {
      return std::pair<double, std::string_view>(hit.distance(), hit.key());
    });
    best.resize(std::min<size_t>(best.size(), common.top_k()));
  }
  co_return best;
}

float ScoreOf(const wire::Hits::Hit& hit, item::Distance kind) {
  constexpr double kGreatest = std::numeric_limits<float>::max();
  const double score = kind == item::Distance::kDotProduct ? -hit.distance() : hit.distance();
  return static_cast<float>(std::clamp(score, -kGreatest, kGreatest));
}

absl::StatusOr<SearchVectorsResponse> ResponseOf(std::vector<wire::Hits::Hit> hits,
                                                 const item::VectorSchema& schema) {
  SearchVectorsResponse response{.request_bytes = sizeof(float) * schema.dimensions};
  size_t bytes = 0;
  for (wire::Hits::Hit& hit : hits) {
    bytes += hit.item().size();
    if (!hit.has_item() || bytes > cluster::kMaxSearchResultBytes) {
      return Invalid(
          "The results take more than {} MB; lower TopK, or name fewer attributes in "
          "ProjectionExpression",
          cluster::kMaxSearchResultBytes >> 20);
    }
    response.request_bytes += hit.size();
    response.results.push_back(
        {item::EncodedItem(std::move(*hit.mutable_item())), ScoreOf(hit, schema.distance)});
  }
  response.request_bytes = std::max(response.request_bytes, cluster::kLeastVectorRequestBytes);
  return response;
}

}  // namespace

Answer<SearchVectorsResponse> Run(Context context, SearchVectorsRequest request) {
  CO_ASSIGN_OR_RETURN(const Expressions expressions, PrepareSearch(request));
  const item::Item condition = expressions.search_condition.value_or(item::Item());

  const auto attempt = [&](const cluster::Catalog& catalog) -> Answer<SearchVectorsResponse> {
    CO_ASSIGN_OR_RETURN(const Table& table, FindTable(catalog, request.table_name));
    CO_ASSIGN_OR_RETURN(const cluster::Index* const index,
                        IndexToSearch(table, request.index_name, context.loop.WallClock()));
    const item::VectorSchema& schema = *index->schema.vector;
    if (request.vector.size() != schema.dimensions) {
      co_return Invalid("Input search vector dimension {} does not match vector index dimension {}",
                        request.vector.size(), schema.dimensions);
    }
    CO_RETURN_IF_ERROR(CheckSearchCondition(index->schema, condition));

    wire::Search search;
    search.set_index(index->id().value);
    search.mutable_vector()->Add(request.vector.begin(), request.vector.end());
    search.set_top_k(static_cast<uint32_t>(request.top_k));
    search.set_condition(item::EncodeItem(condition));
    if (expressions.projection) {
      search.set_projection(item::EncodeProjection(*expressions.projection));
    }
    SearchPart tokens = TokensToSearch(table, condition);
    CO_ASSIGN_OR_RETURN(auto hits, co_await GatherHits(context, table, search, std::move(tokens)));
    co_return ResponseOf(std::move(hits), schema);
  };
  co_return co_await WithCatalog(context, attempt);
}

}  // namespace roundel::router
