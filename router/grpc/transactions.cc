// Translates the messages of transaction.proto.
#include <utility>

#include "base/status.h"
#include "router/grpc/translate.h"

namespace roundel::router::rpc {
namespace {

struct Action {
  TransactWrite::Kind kind;
  v1::Item* item;
};

absl::StatusOr<Action> ActionOf(v1::TransactWrite& in) {
  switch (in.action_case()) {
    case v1::TransactWrite::kPutItem:
      return Action{TransactWrite::Kind::kPut, in.mutable_put_item()};
    case v1::TransactWrite::kDeleteKey:
      return Action{TransactWrite::Kind::kDelete, in.mutable_delete_key()};
    case v1::TransactWrite::kUpdateKey:
      return Action{TransactWrite::Kind::kUpdate, in.mutable_update_key()};
    case v1::TransactWrite::kCheckKey:
      return Action{TransactWrite::Kind::kConditionCheck, in.mutable_check_key()};
    case v1::TransactWrite::ACTION_NOT_SET:
      break;
  }
  return Invalid("A TransactWrite needs put_item, delete_key, update_key or check_key");
}

absl::StatusOr<TransactWrite> TakeTransactWrite(v1::TransactWrite& in) {
  ASSIGN_OR_RETURN(const Action action, ActionOf(in));
  if (in.has_update_key() == in.update_expression().empty()) {
    return Invalid("A TransactWrite takes update_key and update_expression only together");
  }
  if (in.has_check_key() && in.condition_expression().empty()) {
    return Invalid("A TransactWrite with check_key needs a condition_expression");
  }
  TransactWrite write{.kind = action.kind,
                      .table_name = std::move(*in.mutable_table_name()),
                      .update_expression = TakeText(in.mutable_update_expression()),
                      .condition_expression = TakeText(in.mutable_condition_expression()),
                      .return_item_on_condition_failure = in.return_item_on_condition_failure()};
  ASSIGN_OR_RETURN(write.item, Take(*action.item));
  ASSIGN_OR_RETURN(write.substitutions,
                   TakeSubstitutions(*in.mutable_expression_attribute_names(),
                                     *in.mutable_expression_attribute_values()));
  return write;
}

absl::StatusOr<TransactGet> TakeTransactGet(v1::TransactGet& in) {
  TransactGet get{.table_name = std::move(*in.mutable_table_name()),
                  .projection_expression = TakeText(in.mutable_projection_expression()),
                  .names = TakeNames(*in.mutable_expression_attribute_names())};
  ASSIGN_OR_RETURN(get.key, Take(*in.mutable_key()));
  return get;
}

}  // namespace

absl::StatusOr<TransactWriteItemsRequest> Take(v1::TransactWriteItemsRequest& in) {
  TransactWriteItemsRequest request{.client_request_token = std::move(*in.mutable_request_id())};
  for (v1::TransactWrite& write : *in.mutable_writes()) {
    ASSIGN_OR_RETURN(request.writes.emplace_back(), TakeTransactWrite(write));
  }
  return request;
}

absl::StatusOr<TransactGetItemsRequest> Take(v1::TransactGetItemsRequest& in) {
  TransactGetItemsRequest request;
  for (v1::TransactGet& get : *in.mutable_gets()) {
    ASSIGN_OR_RETURN(request.gets.emplace_back(), TakeTransactGet(get));
  }
  return request;
}

void Fill(TransactWriteItemsResponse& response, v1::TransactWriteItemsResponse& out) {
  FillEach(std::move(response.consumed), *out.mutable_consumed_capacity());
  FillEach(std::move(response.collections), *out.mutable_item_collections());
  out.set_replayed(response.replayed);
}

void Fill(TransactGetItemsResponse& response, v1::TransactGetItemsResponse& out) {
  for (std::optional<item::EncodedItem>& item : response.items) {
    v1::TransactGetResult& result = *out.add_results();
    if (item) Fill(*item, *result.mutable_item());
  }
  FillEach(std::move(response.consumed), *out.mutable_consumed_capacity());
}

}  // namespace roundel::router::rpc
