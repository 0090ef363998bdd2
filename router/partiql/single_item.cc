#include "router/partiql/single_item.h"

#include <utility>
#include <vector>

#include "router/errors.h"
#include "router/ops/validate.h"
#include "router/partiql/keys.h"
#include "router/partiql/reading.h"

namespace roundel::router::partiql {
namespace {

item::Condition TestOfItem(item::Operator op, const Table& table) {
  return {op, {item::Path{table.schema.partition.name}}};
}

item::Condition ExistsAnd(std::vector<item::Condition> conditions, const Table& table) {
  conditions.push_back(TestOfItem(item::Operator::kExists, table));
  return {item::Operator::kAnd, {}, std::move(conditions)};
}

// Deleting what is not there succeeds, whatever the conditions.
item::Condition AbsentOr(std::vector<item::Condition> conditions, const Table& table) {
  item::Condition either{item::Operator::kOr};
  either.children.push_back(TestOfItem(item::Operator::kNotExists, table));
  either.children.push_back({item::Operator::kAnd, {}, std::move(conditions)});
  return either;
}

Answer<WriteResponse> StartWrite(const Context& context, TransactWrite write,
                                 WriteOptions options) {
  options.return_item_on_condition_failure = write.return_item_on_condition_failure;
  options.trees = std::move(write.trees);
  std::string& table = write.table_name;
  if (write.kind == TransactWrite::Kind::kPut) {
    return Run(context,
               PutItemRequest{std::move(table), std::move(write.item), std::move(options)});
  }
  if (write.kind == TransactWrite::Kind::kDelete) {
    return Run(context,
               DeleteItemRequest{std::move(table), std::move(write.item), std::move(options)});
  }
  return Run(context, UpdateItemRequest{.table_name = std::move(table),
                                        .key = std::move(write.item),
                                        .options = std::move(options)});
}

}  // namespace

absl::StatusOr<Statement> Prepare(const StatementRequest& request) {
  RETURN_IF_ERROR(request.parameter_fault);
  ASSIGN_OR_RETURN(Statement statement, Compile(request.text, request.parameters));
  RETURN_IF_ERROR(ValidateTableName(statement.table_name));
  return statement;
}

absl::StatusOr<Statement> PrepareAlone(const StatementRequest& request) {
  ASSIGN_OR_RETURN(Statement statement, Prepare(request));
  if (statement.command == Command::kExists) {
    return Invalid("EXISTS can only be used in ExecuteTransaction write requests.");
  }
  return statement;
}

absl::StatusOr<item::Item> KeyToGet(const Statement& select, const Table& table,
                                    std::string_view operation) {
  ASSIGN_OR_RETURN(const cluster::Index* const index, IndexOf(select, table));
  ASSIGN_OR_RETURN(std::optional<Target> target, TargetOf(select, table.schema));
  if (index != nullptr || !target || !target->conditions.empty()) {
    return Invalid("Select statements within {} must specify the primary key in the where clause.",
                   operation);
  }
  return std::move(target->key);
}

ReturnValues ReturnValuesOf(const std::optional<Returning>& returning) {
  if (!returning) return ReturnValues::kNone;
  if (returning->old)
    return returning->modified ? ReturnValues::kUpdatedOld : ReturnValues::kAllOld;
  return returning->modified ? ReturnValues::kUpdatedNew : ReturnValues::kAllNew;
}

absl::StatusOr<TransactWrite> WriteOf(const Statement& statement, const Table& table,
                                      const StatementRequest& request) {
  ASSIGN_OR_RETURN(std::optional<Target> target, TargetOf(statement, table.schema));
  if (statement.command == Command::kExists && (!target || target->conditions.empty())) {
    return Invalid("EXISTS() must contain a single item read with additional condition");
  }
  if (!target) {
    return Invalid("Where clause does not contain a mandatory equality on all key attributes");
  }
  TransactWrite write{.table_name = statement.table_name,
                      .item = std::move(target->key),
                      .return_item_on_condition_failure = request.return_item_on_condition_failure};
  std::vector<item::Condition>& conditions = target->conditions;
  if (statement.command == Command::kInsert) {
    write.kind = TransactWrite::Kind::kPut;
    write.item = statement.item;
    write.trees.condition = TestOfItem(item::Operator::kNotExists, table);
  } else if (statement.command == Command::kDelete) {
    write.kind = TransactWrite::Kind::kDelete;
    if (!conditions.empty()) write.trees.condition = AbsentOr(std::move(conditions), table);
  } else if (statement.command == Command::kUpdate) {
    write.kind = TransactWrite::Kind::kUpdate;
    write.trees.update = statement.update;
    write.trees.condition = ExistsAnd(std::move(conditions), table);
  } else {
    write.kind = TransactWrite::Kind::kConditionCheck;
    write.trees.condition = ExistsAnd(std::move(conditions), table);
  }
  return write;
}

Answer<WriteResponse> RunWrite(Context context, const Table& table, const Statement& statement,
                               const StatementRequest& request, std::string request_id) {
  CO_ASSIGN_OR_RETURN(TransactWrite write, WriteOf(statement, table, request));
  WriteOptions options{.return_values = ReturnValuesOf(statement.returning),
                       .request_id = std::move(request_id)};
  auto response = co_await StartWrite(context, std::move(write), std::move(options));
  if (response.ok() || statement.command != Command::kInsert) co_return std::move(response);
  co_return AsFailureOfInsert(response.status());
}

}  // namespace roundel::router::partiql
