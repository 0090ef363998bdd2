// ExecuteStatement, BatchExecuteStatement and ExecuteTransaction.
#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "item/limits.h"
#include "router/dynamodb/operations.h"
#include "router/dynamodb/parameters.h"
#include "router/dynamodb/report.h"
#include "router/errors.h"
#include "router/partiql/requests.h"

namespace roundel::router::dynamodb {
namespace {

constexpr size_t kMaxTransactionTokenLength = 36;

// A batch has other names for errors: these, or else the usual one without its "Exception".
constexpr auto kBatchErrorCodes = std::to_array<Choice<std::string_view>>({
    {"ValidationException", "ValidationError"},
    {"IdempotentParameterMismatchException", "ValidationError"},
    {"ThrottlingException", "ThrottlingError"},
    {"ServiceUnavailable", "InternalServerError"},
});

std::string_view BatchErrorCode(std::string_view name) {
  for (const auto& [usual, code] : kBatchErrorCodes) {
    if (name == usual) return code;
  }
  return name.substr(0, name.rfind("Exception"));
}

StatementRequest ReadStatement(const Field& input) {
  StatementRequest statement{.text = input["Statement"].Required().OwnedString().value_or(""),
                             .consistent_read = input["ConsistentRead"].Boolean().value_or(false),
                             .return_item_on_condition_failure = WantsItemOnFailure(input)};
  for (const Field& parameter : input["Parameters"].Length(1).List()) {
    statement.parameters.push_back(parameter.Value(statement.parameter_fault));
  }
  return statement;
}

std::vector<StatementRequest> ReadStatements(const Field& list, size_t most) {
  std::vector<StatementRequest> statements;
  for (const Field& input : list.Required().Length(1, most).List()) {
    statements.push_back(ReadStatement(input));
  }
  return statements;
}

void WriteStatementResult(Writer& out, const StatementResult& result) {
  out.BeginObject();
  if (!result.status.ok()) {
    const Error error = DescribeError(result.status);
    out.Key("Error").BeginObject().Key("Code").String(BatchErrorCode(error.name));
    out.Key("Message").String(MessageOf(result.status));
    if (error.item) out.Key("Item").Item(*error.item);
    out.EndObject();
  }
  if (!result.table_name.empty()) out.Key("TableName").String(result.table_name);
  if (result.item) out.Key("Item").Item(*result.item);
  out.EndObject();
}

}  // namespace

Work ExecuteStatement(const Field& input, Call call) {
  ExecuteStatementRequest request{.statement = ReadStatement(input),
                                  .limit = input["Limit"].Range(1).Integer(),
                                  .next_token = input["NextToken"].Length(1).OwnedString(),
                                  .request_id = std::string(call.request_id),
                                  .limit_needs_select = true};
  Report report;
  report.ReadCapacityOption(input);
  auto encode = [report](Writer& out, const ExecuteStatementResponse& page) {
    out.Key("Items").BeginArray();
    for (const item::EncodedItem& item : page.items) out.Item(item);
    out.EndArray();
    if (page.next_token) out.Key("NextToken").String(*page.next_token);
    report.Write(out, page.consumed);
  };
  return Execute(call, std::move(request), std::move(encode));
}

Work BatchExecuteStatement(const Field& input, Call call) {
  BatchExecuteStatementRequest request{ReadStatements(input["Statements"], kMaxBatchStatements),
                                       std::string(call.request_id)};
  Report report;
  report.ReadCapacityOption(input);
  auto encode = [report](Writer& out, const BatchExecuteStatementResponse& done) {
    out.Key("Responses").BeginArray();
    for (const StatementResult& result : done.results) WriteStatementResult(out, result);
    out.EndArray();
    report.Write(out, done.consumed);
  };
  return Execute(call, std::move(request), std::move(encode));
}

Work ExecuteTransaction(const Field& input, Call call) {
  ExecuteTransactionRequest request{
      ReadStatements(input["TransactStatements"], item::kMaxTransactionItems)};
  const std::optional<std::string_view> token =
      input["ClientRequestToken"].Length(1, kMaxTransactionTokenLength).String();
  request.client_request_token = call.ChooseToken(token);
  request.token_of_its_own = token.has_value();
  Report report;
  report.ReadCapacityOption(input);
  auto encode = [report](Writer& out, const ExecuteTransactionResponse& done) {
    out.Key("Responses").BeginArray();
    for (const std::optional<item::EncodedItem>& item : done.items) {
      out.BeginObject();
      if (item) out.Key("Item").Item(*item);
      out.EndObject();
    }
    out.EndArray();
    const bool read = done.replayed || !done.items.empty();
    report.Write(out, done.consumed, read ? Report::Units::kRead : Report::Units::kWrite);
  };
  return Execute(call, std::move(request), std::move(encode));
}

}  // namespace roundel::router::dynamodb
