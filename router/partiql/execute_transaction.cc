#include <algorithm>
#include <utility>
#include <vector>

#include "item/limits.h"
#include "router/errors.h"
#include "router/partiql/permit.h"
#include "router/partiql/requests.h"
#include "router/partiql/single_item.h"

namespace roundel::router {
namespace {

using Statements = std::vector<partiql::Statement>;

template <typename T>
absl::StatusOr<T> AtPlace(size_t place, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return WithContext(result.status(),
                     fmt::format("Validation failed in TransactStatements[{}]", place));
}

bool IsSelect(const partiql::Statement& statement) {
  return statement.command == partiql::Command::kSelect;
}

absl::StatusOr<partiql::Statement> PrepareTransacted(const StatementRequest& request) {
  ASSIGN_OR_RETURN(partiql::Statement statement, partiql::Prepare(request));
  if (statement.index_name) {
    return Invalid("Reads on indices are not supported within transactions.");
  }
  if (statement.returning) {
    return Invalid("RETURNING clause is not supported in ExecuteTransaction.");
  }
  return statement;
}

absl::StatusOr<Statements> PrepareTransaction(const std::vector<StatementRequest>& requests) {
  if (requests.empty() || requests.size() > item::kMaxTransactionItems) {
    return Invalid("A transaction must have from 1 to {} statements, not {}",
                   item::kMaxTransactionItems, requests.size());
  }
  size_t bytes = 0;
  for (const StatementRequest& request : requests) {
    RETURN_IF_ERROR(request.parameter_fault);
    bytes += request.text.size() + partiql::SizeOf(request.parameters);
  }
  if (bytes > item::kMaxTransactionBytes) {
    return Invalid("Transaction request cannot be larger than 4 MB");
  }
  Statements statements(requests.size());
  for (size_t i = 0; i < requests.size(); ++i) {
    ASSIGN_OR_RETURN(statements[i], AtPlace(i, PrepareTransacted(requests[i])));
  }
  if (std::ranges::any_of(statements, IsSelect) && !std::ranges::all_of(statements, IsSelect)) {
    return Invalid(
        "ExecuteTransaction API does not support both read and write operations in the same "
        "request.");
  }
  return statements;
}

Answer<ExecuteTransactionResponse> ReadAll(Context context, const cluster::Catalog& catalog,
                                           const Statements& selects) {
  TransactGetItemsRequest reads;
  for (size_t i = 0; i < selects.size(); ++i) {
    CO_ASSIGN_OR_RETURN(const Table& table, FindTable(catalog, selects[i].table_name));
    TransactGet& get = reads.gets.emplace_back();
    get.table_name = selects[i].table_name;
    CO_ASSIGN_OR_RETURN(get.key,
                        AtPlace(i, partiql::KeyToGet(selects[i], table, "ExecuteTransaction")));
  }
  CO_ASSIGN_OR_RETURN(TransactGetItemsResponse found, co_await Run(context, std::move(reads)));
  for (size_t i = 0; i < selects.size(); ++i) {
    std::optional<item::EncodedItem>& item = found.items[i];
    if (item) item = partiql::RowOf(selects[i].columns, *std::move(item));
  }
  co_return ExecuteTransactionResponse{std::move(found.items), std::move(found.consumed)};
}

absl::Status NameDuplicates(const absl::Status& failure, const Statements& statements) {
  std::vector<CancellationReason> reasons = DescribeError(failure).cancellation_reasons;
  if (reasons.empty()) return failure;
  for (size_t i = 0; i < reasons.size(); ++i) {
    if (statements[i].command != partiql::Command::kInsert) continue;
    reasons[i] = AsFailureOfInsert(std::move(reasons[i]));
  }
  return TransactionCancelled(reasons);
}

Answer<ExecuteTransactionResponse> WriteAll(Context context, const cluster::Catalog& catalog,
                                            const Statements& statements,
                                            const ExecuteTransactionRequest& request) {
  TransactWriteItemsRequest writes{.client_request_token = request.client_request_token};
  // A retry must find its token through any router, and those of release 0.1.0 add no mark. No
  // client's token begins with the mark, since it is not UTF-8.
  if (request.token_of_its_own && catalog.level() >= cluster::kFeatureLevel) {
    writes.client_request_token.insert(0, 1, '\xff');
  }
  for (size_t i = 0; i < statements.size(); ++i) {
    CO_ASSIGN_OR_RETURN(const Table& table, FindTable(catalog, statements[i].table_name));
    CO_ASSIGN_OR_RETURN(writes.writes.emplace_back(),
                        AtPlace(i, partiql::WriteOf(statements[i], table, request.statements[i])));
  }
  auto done = co_await Run(context, std::move(writes));
  if (!done.ok()) co_return NameDuplicates(done.status(), statements);
  co_return ExecuteTransactionResponse{.consumed = std::move(done->consumed),
                                       .replayed = done->replayed};
}

}  // namespace

Answer<ExecuteTransactionResponse> Run(Context context, ExecuteTransactionRequest request) {
  CO_ASSIGN_OR_RETURN(const Statements statements, PrepareTransaction(request.statements));
  for (size_t i = 0; i < statements.size(); ++i) {
    CO_RETURN_IF_ERROR(co_await partiql::Permit(context, statements[i], request.statements[i],
                                                /*in_transaction=*/true));
  }

  const auto attempt = [&](const cluster::Catalog& catalog) {
    return IsSelect(statements.front()) ? ReadAll(context, catalog, statements)
                                        : WriteAll(context, catalog, statements, request);
  };
  co_return co_await WithCatalog(context, attempt);
}

}  // namespace roundel::router
