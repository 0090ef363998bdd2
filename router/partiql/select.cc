#include "router/partiql/select.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include "base/bytes.h"
#include "item/evaluate.h"
#include "router/ops/items/page.h"
#include "router/ops/items/read.h"
#include "router/partiql/bookmark.h"
#include "router/partiql/reading.h"

namespace roundel::router::partiql {
namespace {

// A page begins no further range once it has read this many, or this much.
constexpr size_t kMaxRangesInPage = 100;
constexpr uint64_t kFullPageBytes = uint64_t{1} << 20;

// Every row can repeat the names of the columns, which its item need not hold. So a page has no
// more rows than would fill it with those.
std::optional<int64_t> LimitOf(const Statement& select, std::optional<int64_t> asked) {
  size_t name_bytes = 0;
  for (const Column& column : select.columns) name_bytes += column.name.size();
  if (!asked && name_bytes == 0) return std::nullopt;
  const int64_t most = name_bytes == 0 ? std::numeric_limits<int32_t>::max()
                                       : static_cast<int64_t>(kFullPageBytes / name_bytes);
  return std::min(asked.value_or(most), most);
}

struct Rows {
  std::vector<item::EncodedItem> items;
  ConsumedCapacity consumed;
  std::optional<Bookmark> next;
};

Answer<Rows> ScanRows(Context context, const Table& table, PageOptions options, Bookmark start) {
  ScanRequest scan{.table_name = table.entry.name(), .options = std::move(options)};
  scan.options.exclusive_start_key = std::move(start.key);
  CO_ASSIGN_OR_RETURN(PageResponse page, co_await Run(context, std::move(scan)));
  Rows rows{std::move(page.items), std::move(page.consumed)};
  if (page.last_evaluated_key) rows.next.emplace().key = std::move(page.last_evaluated_key);
  co_return rows;
}

// Reads a plan's ranges in turn, each as a get or a query of its own, and charged as one.
class RangeWalk {
 public:
  RangeWalk(Context context, const Source& source, Reading& reading)
      : context_(std::move(context)),
        source_(source),
        plan_(reading.plan),
        options_(reading.options) {
    rows_.consumed.table_name = source.table().entry.name();
  }

  Answer<Rows> From(Bookmark at) {
    for (size_t ranges = 0; at.range < plan_.ranges.size(); ++ranges) {
      if (options_.limit == 0 || ranges == kMaxRangesInPage ||
          rows_.consumed.bytes >= kFullPageBytes || (ranges > 0 && at.key)) {
        rows_.next = std::move(at);
        break;
      }
      CO_ASSIGN_OR_RETURN(item::KeyRange range, RestOf(at));
      Answer<PageResponse> read = IsOneItem(range) ? Get(range.lower) : Query(std::move(range));
      CO_ASSIGN_OR_RETURN(PageResponse page, co_await read);
      CO_RETURN_IF_ERROR(Add(std::move(page), at));
    }
    co_return std::move(rows_);
  }

 private:
  absl::StatusOr<item::KeyRange> RestOf(const Bookmark& at) const {
    item::KeyRange range = plan_.ranges[at.range];
    if (!at.key) return range;
    absl::StatusOr<std::string> last = source_.EncodeStartKey(*at.key);
    if (!last.ok() || !range.Contains(*last)) return InvalidToken();
    if (plan_.backward) {
      range.upper = *std::move(last);
    } else {
      range.lower = PrefixEnd(*last);
    }
    return range;
  }

  bool IsOneItem(const item::KeyRange& range) const {
    return !options_.index_name && range.upper == PrefixEnd(range.lower) &&
           item::DecodeKey(source_.table().schema, range.lower).ok();
  }

  Answer<PageResponse> Get(std::string key) const {
    const ReadOptions options{.consistent = options_.consistent_read};
    CO_ASSIGN_OR_RETURN(GetItemResponse found,
                        co_await ReadItem(context_, source_.table(), std::move(key), options));
    PageResponse page{.scanned_count = found.item ? 1U : 0U, .consumed = std::move(found.consumed)};
    const std::optional<item::Condition>& filter = options_.trees.filter;
    if (found.item && (!filter || item::Matches(*filter, found.item->Decode()))) {
      page.items.push_back(*std::move(found.item));
    }
    co_return page;
  }

  Answer<PageResponse> Query(item::KeyRange range) const {
    PageReader reader(source_, options_, options_.trees);
    CO_RETURN_IF_ERROR(co_await reader.Read(context_, std::move(range), plan_.backward));
    co_return reader.Take();
  }

  // Moves `at` past the page, and on to the next range unless keys may be left in this one.
  absl::Status Add(PageResponse page, Bookmark& at) {
    std::ranges::move(page.items, std::back_inserter(rows_.items));
    AddCost(page.consumed, rows_.consumed);
    if (options_.limit) *options_.limit -= static_cast<int64_t>(page.scanned_count);
    at.key = std::move(page.last_evaluated_key);
    if (at.key) {
      ASSIGN_OR_RETURN(const item::KeyRange rest, RestOf(at));
      if (rest.lower < rest.upper) return absl::OkStatus();
    }
    at = {.range = at.range + 1};
    return absl::OkStatus();
  }

  Context context_;
  const Source& source_;
  const Plan& plan_;
  // Its limit is what is left of the request's.
  PageOptions& options_;
  Rows rows_;
};

Answer<Rows> ReadRows(Context context, const Table& table, Reading& reading, Bookmark start) {
  if (reading.plan.scans) {
    co_return co_await ScanRows(context, table, std::move(reading.options), std::move(start));
  }
  CO_ASSIGN_OR_RETURN(Source source, Source::Of(table, reading.options, "Scan"));
  CO_RETURN_IF_ERROR(source.PlanAttributes(reading.options, reading.options.trees));
  RangeWalk walk(context, source, reading);
  co_return co_await walk.From(std::move(start));
}

}  // namespace

Answer<ExecuteStatementResponse> RunSelect(Context context, const Table& table,
                                           const Statement& select,
                                           const ExecuteStatementRequest& request) {
  const StatementRequest& written = request.statement;
  const auto fingerprint = [&] {
    return FingerprintOf(written.text, written.parameters, table.id().value);
  };
  CO_ASSIGN_OR_RETURN(Reading reading, ReadingOf(select, table, written.consistent_read));
  reading.options.limit = LimitOf(select, request.limit);
  Bookmark start;
  if (request.next_token) {
    CO_ASSIGN_OR_RETURN(start, DecodeBookmark(*request.next_token, fingerprint()));
    if (start.range > 0 && start.range >= reading.plan.ranges.size()) co_return InvalidToken();
  }
  CO_ASSIGN_OR_RETURN(Rows rows, co_await ReadRows(context, table, reading, std::move(start)));

  ExecuteStatementResponse response{.items = std::move(rows.items),
                                    .consumed = std::move(rows.consumed),
                                    .columns = std::move(reading.columns)};
  for (item::EncodedItem& item : response.items) item = RowOf(select.columns, std::move(item));
  if (rows.next) response.next_token = EncodeBookmark(*rows.next, fingerprint());
  co_return response;
}

}  // namespace roundel::router::partiql
