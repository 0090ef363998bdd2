// Translates the messages of statement.proto.
#include <utility>
#include <vector>

#include "router/grpc/failure.h"
#include "router/grpc/translate.h"

namespace roundel::router::rpc {
namespace {

StatementRequest TakeStatement(v1::Statement& in) {
  StatementRequest statement{
      .text = std::move(*in.mutable_text()),
      .consistent_read = in.consistent_read(),
      .return_item_on_condition_failure = in.return_item_on_condition_failure()};
  for (v1::Value& message : *in.mutable_parameters()) {
    absl::StatusOr<item::Value> value = Take(message);
    statement.parameter_fault.Update(value.status());
    if (value.ok()) statement.parameters.push_back(*std::move(value));
  }
  return statement;
}

std::vector<StatementRequest> TakeStatements(
    google::protobuf::RepeatedPtrField<v1::Statement>& in) {
  std::vector<StatementRequest> statements;
  statements.reserve(in.size());
  for (v1::Statement& statement : in) statements.push_back(TakeStatement(statement));
  return statements;
}

}  // namespace

absl::StatusOr<ExecuteStatementRequest> Take(v1::ExecuteStatementRequest& in) {
  ExecuteStatementRequest request{.statement = TakeStatement(*in.mutable_statement()),
                                  .next_token = TakeText(in.mutable_next_token()),
                                  .request_id = std::move(*in.mutable_request_id())};
  if (in.has_limit()) request.limit = in.limit();
  return request;
}

absl::StatusOr<BatchExecuteStatementRequest> Take(v1::BatchExecuteStatementRequest& in) {
  return BatchExecuteStatementRequest{TakeStatements(*in.mutable_statements()),
                                      std::move(*in.mutable_request_id())};
}

absl::StatusOr<ExecuteTransactionRequest> Take(v1::ExecuteTransactionRequest& in) {
  return ExecuteTransactionRequest{TakeStatements(*in.mutable_statements()),
                                   std::move(*in.mutable_request_id())};
}

void Fill(ExecuteStatementResponse& response, v1::ExecuteStatementResponse& out) {
  FillEach(std::move(response.items), *out.mutable_items());
  out.set_next_token(std::move(response.next_token).value_or(""));
  Fill(std::move(response.consumed), *out.mutable_consumed_capacity());
  for (std::string& column : response.columns) out.add_columns(std::move(column));
  out.set_wrote(response.wrote);
}

void Fill(BatchExecuteStatementResponse& response, v1::BatchExecuteStatementResponse& out) {
  for (StatementResult& result : response.results) {
    v1::StatementResult& message = *out.add_results();
    if (result.item) Fill(*result.item, *message.mutable_item());
    if (!result.status.ok()) FillFailure(result.status, *message.mutable_failure());
    message.set_table_name(std::move(result.table_name));
  }
  FillEach(std::move(response.consumed), *out.mutable_consumed_capacity());
}

void Fill(ExecuteTransactionResponse& response, v1::ExecuteTransactionResponse& out) {
  for (std::optional<item::EncodedItem>& item : response.items) {
    v1::StatementResult& result = *out.add_results();
    if (item) Fill(*item, *result.mutable_item());
  }
  FillEach(std::move(response.consumed), *out.mutable_consumed_capacity());
  out.set_replayed(response.replayed);
}

}  // namespace roundel::router::rpc
