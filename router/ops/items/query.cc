#include <utility>

#include "base/bytes.h"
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

// The keys that satisfy the key condition and come after the start key.
absl::StatusOr<item::KeyRange> KeysLeft(const Source& source, const QueryRequest& request,
                                        const item::KeyCondition& condition) {
  const std::optional<item::Item>& start_key = request.options.exclusive_start_key;
  if (!start_key) return source.RangeOf(condition);

  RETURN_IF_ERROR(source.CheckStartKeyShape(*start_key));
  ASSIGN_OR_RETURN(item::KeyRange range, source.RangeOf(condition));
  ASSIGN_OR_RETURN(std::string start, source.EncodeStartKey(*start_key));
  if (item::TokenOf(start) != item::TokenOf(range.lower)) {
    return Invalid(
        "The provided starting key is outside query boundaries based on provided conditions");
  }
  if (!range.Contains(start)) {
    return Invalid("The provided starting key does not match the range key predicate");
  }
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
    CO_ASSIGN_OR_RETURN(Source source, Source::Of(table, request.options));
    CO_ASSIGN_OR_RETURN(item::KeyRange range, KeysLeft(source, request, plan.key_condition));
    if (plan.expressions.filter) {
      CO_RETURN_IF_ERROR(source.CheckFilterSparesKey(*plan.expressions.filter));
    }
    CO_RETURN_IF_ERROR(source.PlanAttributes(request.options, plan.expressions));
    PageReader reader(source, request.options, plan.expressions);
    CO_RETURN_IF_ERROR(co_await reader.Read(context, std::move(range), request.backward));
    co_return reader.Take();
  };
  co_return co_await WithCatalog(context, attempt);
}

}  // namespace roundel::router
