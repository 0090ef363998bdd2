#include "router/ops/transactions/transact_write_items.h"

#include <utility>
#include <vector>

#include "item/expression_codec.h"
#include "item/limits.h"
#include "item/validate.h"
#include "router/ops/items/write.h"
#include "router/ops/transactions/two_phase_commit.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

// An expression repeats a value wherever it is named.
constexpr size_t kMaxExpandedBytes = 3 * item::kMaxTransactionBytes;

// Here, in the plan, in the call that may be repeated, and in its frame.
constexpr size_t kCopiesOfExpressions = 4;

// As trees, the expressions of all actions together could fill the memory. Each is empty if absent.
struct EncodedExpressions {
  std::string update;
  std::string condition;
};

absl::StatusOr<std::vector<EncodedExpressions>> PrepareTransactWrite(
    const Context& context, TransactWriteItemsRequest& request) {
  Constraints constraints;
  constraints.CheckTransactionSize(request.writes.size());
  RETURN_IF_ERROR(constraints.status());
  RETURN_IF_ERROR(ValidateRequestId(request.client_request_token));
  std::vector<EncodedExpressions> all_expressions;
  size_t bytes = 0;
  size_t expanded_bytes = 0;
  size_t expression_bytes = 0;
  for (TransactWrite& write : request.writes) {
    bytes += item::ItemSize(write.item) + item::ItemSize(write.substitutions.values);
    ASSIGN_OR_RETURN(const Expressions trees, PrepareAction(write));
    auto& [update, condition] = all_expressions.emplace_back();
    if (trees.update) update = item::EncodeUpdate(*trees.update);
    if (trees.condition) condition = item::EncodeCondition(*trees.condition);
    expression_bytes += update.size() + condition.size();
    expanded_bytes += item::ItemSize(write.item) + update.size() + condition.size();
    if (expanded_bytes > kMaxExpandedBytes) break;
  }
  if (bytes > item::kMaxTransactionBytes) {
    return Invalid("Transaction request cannot be larger than 4 MB");
  }
  if (expanded_bytes > kMaxExpandedBytes) {
    return Invalid(
        "Transaction request cannot be larger than 12 MB with each placeholder replaced by its "
        "value");
  }
  RETURN_IF_ERROR(HoldExpressions(context, expression_bytes, kCopiesOfExpressions));
  return all_expressions;
}

absl::StatusOr<wire::Write> MakeAction(const Table& table, const TransactWrite& action,
                                       const EncodedExpressions& expressions) {
  switch (action.kind) {
    case TransactWrite::Kind::kPut:
      return MakePut(table, action.item);
    case TransactWrite::Kind::kUpdate: {
      ASSIGN_OR_RETURN(const item::Update update, item::DecodeUpdate(expressions.update));
      return MakeUpdate(table, action.item, update);
    }
    case TransactWrite::Kind::kDelete:
      return MakeDelete(table, action.item);
    case TransactWrite::Kind::kConditionCheck:
      break;
  }
  ASSIGN_OR_RETURN(wire::Write check, WriteTo(table, action.item));
  check.mutable_check();
  return check;
}

absl::Status PlanActions(const cluster::Catalog& catalog, const std::vector<TransactWrite>& actions,
                         const std::vector<EncodedExpressions>& expressions,
                         TransactionPlan& plan) {
  for (size_t i = 0; i < actions.size(); ++i) {
    ASSIGN_OR_RETURN(const Table& table, FindTable(catalog, actions[i].table_name));
    absl::StatusOr<wire::Write> write = MakeAction(table, actions[i], expressions[i]);
    if (!write.ok()) {
      plan.Reject(table, write.status());
      continue;
    }
    if (!expressions[i].condition.empty()) write->set_condition(expressions[i].condition);
    write->set_return_old_if_condition_fails(actions[i].return_item_on_condition_failure);
    ASSIGN_OR_RETURN(wire::Request* const request, plan.Add(table, write->key()));
    *request->mutable_prepare()->add_writes() = *std::move(write);
  }
  return plan.status();
}

}  // namespace

absl::StatusOr<Expressions> PrepareAction(TransactWrite& write) {
  using Kind = TransactWrite::Kind;
  RETURN_IF_ERROR(ValidateTableName(write.table_name));
  if (write.kind == Kind::kPut) RETURN_IF_ERROR(item::ValidateItem(write.item));
  if ((write.kind == Kind::kUpdate) != (write.update_expression || write.trees.update)) {
    return Invalid("An Update, and no other action, must have an UpdateExpression");
  }
  if (write.kind == Kind::kConditionCheck && !write.condition_expression &&
      !write.trees.condition) {
    return Invalid("A ConditionCheck must have a ConditionExpression");
  }
  if (write.update_expression && write.update_expression->size() > item::kMaxExpressionBytes) {
    // Here alone, AWS leaves out the size.
    return Invalid(
        "Invalid UpdateExpression: Expression size has exceeded the maximum allowed size;");
  }
  return ParseExpressions({.update = write.update_expression,
                           .condition = write.condition_expression,
                           .none_takes_values = "ConditionExpression is null",
                           .update_first = true},
                          std::move(write.substitutions), std::move(write.trees));
}

Answer<TransactWriteItemsResponse> Run(Context context, TransactWriteItemsRequest request) {
  CO_ASSIGN_OR_RETURN(const auto expressions, PrepareTransactWrite(context, request));

  const auto attempt = [&](const cluster::Catalog& catalog) -> Answer<TransactWriteItemsResponse> {
    TransactionPlan plan(catalog);
    CO_RETURN_IF_ERROR(PlanActions(catalog, request.writes, expressions, plan));
    CO_ASSIGN_OR_RETURN(const Committed committed,
                        co_await CommitInTwoPhases(context, plan, request.client_request_token));
    TransactWriteItemsResponse response{.replayed = committed.replayed};
    for (size_t i = 0; i < committed.items.size(); ++i) {
      const wire::Reply& item = committed.items[i];
      AddCost(CostOf(item, plan.TableAt(i)), response.consumed);
      AddCollection(CollectionOf(item, plan.TableAt(i), plan.KeyAt(i)), response.collections);
    }
    co_return response;
  };
  co_return co_await WithCatalog(context, attempt);
}

}  // namespace roundel::router
