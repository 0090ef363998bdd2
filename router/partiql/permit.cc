#include "router/partiql/permit.h"

#include <array>
#include <utility>

#include "router/access/permission.h"
#include "router/partiql/keys.h"
#include "router/partiql/plan.h"
#include "router/partiql/single_item.h"

namespace roundel::router::partiql {
namespace {

// In the order of Command.
constexpr auto kStatementActions = std::to_array<std::string_view>(
    {"dynamodb:PartiQLSelect", "dynamodb:PartiQLSelect", "dynamodb:PartiQLInsert",
     "dynamodb:PartiQLUpdate", "dynamodb:PartiQLDelete"});

// All of them, though the rest of the clause may rule some out.
void AddKeysTested(const item::Condition& condition, const item::KeyAttribute& attribute,
                   ItemUse& use) {
  for (const item::Condition& child : condition.children) AddKeysTested(child, attribute, use);
  if (condition.op != item::Operator::kEqual && condition.op != item::Operator::kIn) return;
  if (std::optional<item::KeyTerm> term = AsKeyTerm(condition, attribute)) {
    for (item::Value& value : term->values) use.partition_keys.push_back({std::move(value)});
  }
}

ItemUse UseOfStatement(const cluster::Table& table, const Statement& statement,
                       const StatementRequest& request) {
  ItemUse use;
  use.AddAttributes(statement.item);
  use.AddAttributes(Expressions{.update = statement.update, .filter = statement.where});
  for (const Column& column : statement.columns) use.attributes.insert(column.path.attribute);
  for (const Ordering& ordering : statement.order) use.attributes.insert(ordering.attribute);

  const std::vector<item::KeyAttribute> key = PartitionKeyOf(table, statement.index_name);
  if (const item::Value* inserted = statement.item.Find(table.schema.partition.name)) {
    use.partition_keys.push_back({*inserted});
  } else if (key.size() == 1 && statement.where && Confines(*statement.where, key.front())) {
    AddKeysTested(*statement.where, key.front(), use);
  }
  if (statement.command == Command::kSelect) {
    use.select = ImpliedSelect(!statement.columns.empty(), statement.index_name.has_value());
    use.full_table_scan = use.partition_keys.empty();
  } else {
    use.Returns(ReturnValuesOf(statement.returning), request.return_item_on_condition_failure);
  }
  return use;
}

}  // namespace

Task<absl::Status> Permit(Context context, const Statement& statement,
                          const StatementRequest& request, bool in_transaction) {
  const auto describe = [&](const cluster::Table& table) -> absl::StatusOr<ItemUse> {
    return UseOfStatement(table, statement, request);
  };
  for (bool confirmed = context.caller.key_id().empty();; confirmed = true) {
    Permission permission(
        context, kStatementActions.at(static_cast<size_t>(statement.command)),
        statement.command == Command::kSelect ? Role::kReadOnly : Role::kReadWrite);
    if (in_transaction) permission.Within("ExecuteTransaction");
    absl::Status allowed = permission.Items(statement.table_name, statement.index_name, describe);
    // As in Router::Execute.
    if (confirmed || !permission.met_unknown()) co_return std::move(allowed);
    CO_RETURN_IF_ERROR((co_await context.proxy.ConfirmedCatalog(context.deadline)).status());
  }
}

}  // namespace roundel::router::partiql
