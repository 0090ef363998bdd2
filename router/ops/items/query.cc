#include <algorithm>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "item/key_condition.h"
#include "item/limits.h"
#include "item/messages.h"
#include "router/ops/items/page.h"

namespace roundel::router {
namespace {

struct QueryPlan {
  item::KeyCondition key_condition;
  Expressions expressions;
};

absl::StatusOr<QueryPlan> PrepareQuery(QueryRequest& request) {
  PageOptions& options = request.options;
  RETURN_IF_ERROR(ValidateTableName(request.table_name));
  Constraints constraints;
  if (options.limit.value_or(1) < 1) {
    constraints.Add("Limit", "have value greater than or equal to 1");
  }
  RETURN_IF_ERROR(constraints.status());
  RETURN_IF_ERROR(ValidatePageOptions(options));
  ASSIGN_OR_RETURN(Expressions expressions,
                   ParseExpressions({.key_condition = request.key_condition_expression,
                                     .filter = options.filter_expression,
                                     .projection = options.projection_expression,
                                     .none_takes_values =
                                         "FilterExpression and KeyConditionExpression are null"},
                                    std::move(options.substitutions), std::move(options.trees)));
  if (!expressions.key_condition) {
    return Invalid(
        "Either the KeyConditions or KeyConditionExpression parameter must be specified in the "
        "request.");
  }
  return QueryPlan{*std::move(expressions.key_condition), std::move(expressions)};
}

absl::Status OutsideQuery() {
  return Invalid(
      "The provided starting key is outside query boundaries based on provided conditions");
}

absl::Status OutsideRange() {
  return Invalid("The provided starting key does not match the range key predicate");
}

// Checks the values for one part of an index's key. BETWEEN counts as its longer bound.
absl::Status CheckTotalSize(const item::KeyCondition& condition,
                            const std::vector<item::KeyAttribute>& part, std::string_view role,
                            size_t most) {
  size_t bytes = 0;
  for (const item::KeyAttribute& attribute : part) {
    const item::KeyTerm* term = item::FindTerm(condition, attribute.name);
    if (term == nullptr) continue;
    bytes += std::max(item::ValueSize(term->values.front()), item::ValueSize(term->values.back()));
  }
  if (bytes <= most) return absl::OkStatus();
  return item::InvalidParameter(fmt::format(
      "Aggregated size of all {} keys has exceeded the size limit of {} bytes", role, most));
}

// Whether `key`, which satisfies the condition, lies on the bound that the query reads toward. In
// an index no key is the last, since entries may share it.
bool IsLastPossible(const Source& source, const item::KeyCondition& condition, bool backward,
                    const item::Item& key) {
  using item::Operator;
  if (source.index() != nullptr) return false;
  const std::optional<item::KeyAttribute>& sort = source.table().schema.sort;
  if (!sort) return true;
  const item::KeyTerm* term = item::FindTerm(condition, sort->name);
  if (term == nullptr) return false;
  const Operator op = term->op;
  const bool closed = op == Operator::kEqual || op == Operator::kBetween ||
                      (backward ? op == Operator::kGreaterOrEqual || op == Operator::kBeginsWith
                                : op == Operator::kLessOrEqual);
  return closed && *key.Find(sort->name) == (backward ? term->values.front() : term->values.back());
}

// AWS judges a start key by its sort key first, as though it had the right partition key.
absl::Status CheckStartKeyLikeAws(const Source& source, const QueryRequest& request,
                                  const item::KeyCondition& condition, const item::KeyRange& range,
                                  bool refuse_last) {
  const item::Item& given = *request.options.exclusive_start_key;
  const std::vector<item::KeyAttribute> partition =
      source.index() != nullptr ? source.index()->schema.partition
                                : std::vector{source.table().schema.partition};
  item::Item moved = given;
  for (const item::KeyAttribute& attribute : partition) {
    moved.Put(attribute.name, item::FindTerm(condition, attribute.name)->values.front());
  }
  ASSIGN_OR_RETURN(const std::string start, source.EncodeStartKey(moved));
  if (!range.Contains(start)) return OutsideRange();

  const bool tests_sort_key = condition.terms.size() > partition.size();
  if (refuse_last && IsLastPossible(source, condition, request.backward, moved)) {
    const auto has = [&condition](item::Operator op) {
      return std::ranges::count(condition.terms, op, &item::KeyTerm::op);
    };
    const bool one_key = has(item::Operator::kEqual) == std::ssize(condition.terms);
    if (!one_key) return has(item::Operator::kBeginsWith) > 0 ? OutsideQuery() : OutsideRange();
    if (moved == given || !tests_sort_key) {
      return Invalid("The provided exclusive start key is invalid");
    }
  }
  if (moved == given || !tests_sort_key) return absl::OkStatus();
  return Invalid("The query can return at most one row and cannot be restarted");
}

// The keys that satisfy the key condition and come after the start key.
absl::StatusOr<item::KeyRange> KeysLeft(const cluster::Catalog& catalog, const Source& source,
                                        const QueryRequest& request,
                                        const item::KeyCondition& condition) {
  const std::optional<item::Item>& start_key = request.options.exclusive_start_key;
  // AWS reports this before a fault of the legacy KeyConditions, but after one of an expression.
  const absl::Status shape = start_key ? source.CheckStartKeyShape(*start_key) : absl::OkStatus();
  if (!request.key_condition_expression) RETURN_IF_ERROR(shape);
  ASSIGN_OR_RETURN(item::KeyRange range, source.RangeOf(condition));
  if (request.like_aws && source.index() != nullptr) {
    const item::IndexSchema& index = source.index()->schema;
    RETURN_IF_ERROR(
        CheckTotalSize(condition, index.partition, "hash", item::kMaxPartitionKeyBytes));
    RETURN_IF_ERROR(CheckTotalSize(condition, index.sort, "range", item::kMaxSortKeyBytes));
  }
  if (!start_key) return range;

  RETURN_IF_ERROR(shape);
  ASSIGN_OR_RETURN(std::string start, source.EncodeStartKey(*start_key));
  if (request.like_aws) {
    // At level 1 the key may come from a router of release 0.1.0, whose pages end with any key.
    const bool refuse_last = catalog.level() >= cluster::kFeatureLevel;
    RETURN_IF_ERROR(CheckStartKeyLikeAws(source, request, condition, range, refuse_last));
  }
  if (item::TokenOf(start) != item::TokenOf(range.lower)) return OutsideQuery();
  if (!range.Contains(start)) return OutsideRange();
  if (request.backward) {
    range.upper = std::move(start);
  } else {
    range.lower = Successor(start);
  }
  return range;
}

}  // namespace

Answer<PageResponse> Run(Context context, QueryRequest request) {
  CO_ASSIGN_OR_RETURN(const QueryPlan plan, PrepareQuery(request));

  const auto attempt = [&](const cluster::Catalog& catalog) -> Answer<PageResponse> {
    CO_ASSIGN_OR_RETURN(const Table& table, FindTable(catalog, request.table_name));
    CO_ASSIGN_OR_RETURN(Source source, Source::Of(table, request.options, "Query"));
    CO_ASSIGN_OR_RETURN(item::KeyRange range,
                        KeysLeft(catalog, source, request, plan.key_condition));
    if (plan.expressions.filter) {
      CO_RETURN_IF_ERROR(source.CheckFilterSparesKey(*plan.expressions.filter));
    }
    CO_RETURN_IF_ERROR(source.PlanAttributes(request.options, plan.expressions));
    PageReader reader(source, request.options, plan.expressions);
    CO_RETURN_IF_ERROR(co_await reader.Read(context, std::move(range), request.backward));
    PageResponse page = reader.Take();
    if (request.like_aws && page.last_evaluated_key &&
        IsLastPossible(source, plan.key_condition, request.backward, *page.last_evaluated_key)) {
      page.last_evaluated_key.reset();
    }
    co_return page;
  };
  co_return co_await WithCatalog(context, attempt);
}

}  // namespace roundel::router
