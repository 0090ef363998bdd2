#include <absl/numeric/int128.h>

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "router/ops/items/page.h"

namespace roundel::router {
namespace {

constexpr int64_t kMaxSegments = 1'000'000;
constexpr size_t kMostPartitionsAhead = 512;

// Both ends are included.
struct Segment {
  Token first;
  Token last;
};

absl::Status ValidateSegment(const ScanRequest& request) {
  if (request.segment && !request.total_segments) {
    return Invalid(
        "The TotalSegments parameter is required but was not present in the request when Segment "
        "parameter is present");
  }
  if (request.total_segments && !request.segment) {
    return Invalid(
        "The Segment parameter is required but was not present in the request when parameter "
        "TotalSegments is present");
  }
  if (request.segment && request.total_segments && *request.segment >= *request.total_segments) {
    return Invalid(
        "The Segment parameter is zero-based and must be less than parameter TotalSegments: "
        "Segment: {} is not less than TotalSegments: {}",
        *request.segment, *request.total_segments);
  }
  return absl::OkStatus();
}

absl::StatusOr<Expressions> PrepareScan(ScanRequest& request) {
  PageOptions& options = request.options;
  RETURN_IF_ERROR(ValidateTableName(request.table_name));
  Constraints constraints;
  constraints.CheckRange("totalSegments", request.total_segments, 1, kMaxSegments);
  constraints.CheckRange("segment", request.segment, 0, kMaxSegments - 1);
  constraints.CheckRange("limit", options.limit, 1);
  RETURN_IF_ERROR(constraints.status());
  RETURN_IF_ERROR(ValidateSegment(request));
  RETURN_IF_ERROR(ValidatePageOptions(options));
  return ParseExpressions({.filter = options.filter_expression,
                           .projection = options.projection_expression,
                           .none_takes_values = "FilterExpression is null"},
                          std::move(options.substitutions), std::move(options.trees));
}

// Segments are equal slices of the tokens, so they do not depend on how the ring is partitioned.
Segment SegmentOf(const ScanRequest& request) {
  const auto boundary = [&](int64_t index) {
    return absl::Uint128Low64(absl::MakeUint128(index, 0) / request.total_segments.value_or(1));
  };
  const int64_t index = request.segment.value_or(0);
  // The last segment's end wraps round to the greatest token.
  return {Token{boundary(index)}, Token{boundary(index + 1) - 1}};
}

// How every key with this token begins.
std::string PrefixOf(Token token) {
  std::string prefix;
  AppendFixed64(prefix, token.value);
  return prefix;
}

// What is left of the segment from `lower` on, in each of its next few partitions.
std::vector<item::KeyRange> RangesFrom(const cluster::Catalog& catalog, std::string lower,
                                       Segment segment, size_t most) {
  std::vector<item::KeyRange> ranges;
  while (true) {
    const Token last =
        std::min(segment.last, Token{catalog.PartitionOf(item::TokenOf(lower)).last_token()});
    ranges.push_back({std::move(lower), PrefixEnd(PrefixOf(last))});
    if (last == segment.last || ranges.size() == most) return ranges;
    lower = PrefixOf({last.value + 1});
  }
}

absl::StatusOr<std::string> StartOfPage(const Source& source, const PageOptions& options,
                                        Segment segment) {
  if (!options.exclusive_start_key) return PrefixOf(segment.first);
  ASSIGN_OR_RETURN(const std::string start, source.EncodeStartKey(*options.exclusive_start_key));
  if (const Token token = item::TokenOf(start); token < segment.first || token > segment.last) {
    return Invalid(
        "The provided Exclusive start key does not map to the provided Segment and TotalSegments "
        "values.");
  }
  return Successor(start);
}

}  // namespace

Answer<PageResponse> Run(Context context, ScanRequest request) {
  CO_ASSIGN_OR_RETURN(const Expressions expressions, PrepareScan(request));
  const Segment segment = SegmentOf(request);

  const auto attempt = [&](const cluster::Catalog& catalog) -> Answer<PageResponse> {
    CO_ASSIGN_OR_RETURN(const Table& table, FindTable(catalog, request.table_name));
    CO_ASSIGN_OR_RETURN(Source source, Source::Of(table, request.options, "Scan"));
    CO_ASSIGN_OR_RETURN(std::string lower, StartOfPage(source, request.options, segment));
    CO_RETURN_IF_ERROR(source.PlanAttributes(request.options, expressions));
    PageReader reader(source, request.options, expressions);
    for (size_t ahead = 1;; ahead = std::min(4 * ahead, kMostPartitionsAhead)) {
      const auto is_over = [&] { return reader.full() || reader.reached() == segment.last; };
      item::KeyRange range = std::move(RangesFrom(catalog, std::move(lower), segment, 1).front());
      CO_RETURN_IF_ERROR(co_await reader.Read(context, std::move(range), /*backward=*/false));
      // A page that two partitions have not filled may take very many.
      if (ahead > 1 && !is_over()) {
        auto ranges = RangesFrom(catalog, PrefixOf({reader.reached().value + 1}), segment, ahead);
        CO_RETURN_IF_ERROR(co_await reader.ReadWhole(context, std::move(ranges)));
      }
      if (is_over()) co_return reader.Take();
      lower = PrefixOf({reader.reached().value + 1});
    }
  };
  co_return co_await WithCatalog(context, attempt);
}

}  // namespace roundel::router
