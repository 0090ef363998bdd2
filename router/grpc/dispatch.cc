#include "router/grpc/dispatch.h"

#include <utility>

#include "base/check.h"
#include "base/protobuf_compat.h"
#include "base/status.h"
#include "item/validate.h"
#include "router/grpc/access.h"
#include "router/grpc/backups.h"
#include "router/grpc/cluster.h"
#include "router/grpc/items.h"
#include "router/grpc/load.h"
#include "router/grpc/messages.h"
#include "router/grpc/peek.h"
#include "router/grpc/statements.h"
#include "router/grpc/streams.h"
#include "router/grpc/tables.h"
#include "router/grpc/transactions.h"

namespace roundel::router::rpc {
namespace {

template <typename Request, typename Out>
Task<absl::Status> Execute(Router& router, Caller caller, absl::StatusOr<Request> request, Out* out,
                           Admission::Ticket& ticket) {
  if (!request.ok()) co_return std::move(request).status();
  auto response = co_await router.Execute(std::move(caller), *std::move(request), kDefaultTimeout,
                                          /*first_attempt=*/false, &ticket);
  if (!response.ok()) co_return std::move(response).status();
  Fill(*std::move(response), *out);
  co_return absl::OkStatus();
}

absl::StatusOr<BatchWriteItemRequest> TakeByField(std::string_view bytes) {
  BatchWriteItemRequest batch;
  while (!bytes.empty()) {
    google::protobuf::Arena arena;
    auto* const message = NewMessage<v1::BatchWriteItemRequest>(arena);
    RETURN_IF_ERROR(Parse(TakeField(bytes), *message));
    ASSIGN_OR_RETURN(BatchWriteItemRequest part, Take(*message));
    for (WriteRequest& write : part.writes) {
      if (write.kind == WriteRequest::Kind::kPut && item::ValidateItem(write.item).ok()) {
        write.encoded.emplace(std::exchange(write.item, {}));
      }
      batch.writes.push_back(std::move(write));
    }
    if (!part.request_id.empty()) batch.request_id = std::move(part.request_id);
  }
  return batch;
}

}  // namespace

Task<absl::Status> DispatchLargeBatch(Router& router, Caller caller, std::string_view bytes,
                                      v1::PipelineResponse& out, Admission::Ticket& ticket) {
  return Execute(router, std::move(caller), TakeByField(bytes), out.mutable_batch_write_item(),
                 ticket);
}

Task<absl::Status> Dispatch(Router& router, const Caller& caller, v1::PipelineRequest& in,
                            v1::PipelineResponse& out, Admission::Ticket& ticket) {
  const auto run = [&](auto* request, auto* response) {
    return Execute(router, caller, Take(*request), response, ticket);
  };
  switch (in.request_case()) {
    case v1::PipelineRequest::kPutItem:
      return run(in.mutable_put_item(), out.mutable_put_item());
    case v1::PipelineRequest::kGetItem:
      return run(in.mutable_get_item(), out.mutable_get_item());
    case v1::PipelineRequest::kUpdateItem:
      return run(in.mutable_update_item(), out.mutable_update_item());
    case v1::PipelineRequest::kDeleteItem:
      return run(in.mutable_delete_item(), out.mutable_delete_item());
    case v1::PipelineRequest::kQuery:
      return run(in.mutable_query(), out.mutable_query());
    case v1::PipelineRequest::kScan:
      return run(in.mutable_scan(), out.mutable_scan());
    case v1::PipelineRequest::kBatchGetItem:
      return run(in.mutable_batch_get_item(), out.mutable_batch_get_item());
    case v1::PipelineRequest::kBatchWriteItem:
      return run(in.mutable_batch_write_item(), out.mutable_batch_write_item());
    case v1::PipelineRequest::kTransactWriteItems:
      return run(in.mutable_transact_write_items(), out.mutable_transact_write_items());
    case v1::PipelineRequest::kTransactGetItems:
      return run(in.mutable_transact_get_items(), out.mutable_transact_get_items());
    case v1::PipelineRequest::kExecuteStatement:
      return run(in.mutable_execute_statement(), out.mutable_execute_statement());
    case v1::PipelineRequest::kBatchExecuteStatement:
      return run(in.mutable_batch_execute_statement(), out.mutable_batch_execute_statement());
    case v1::PipelineRequest::kExecuteTransaction:
      return run(in.mutable_execute_transaction(), out.mutable_execute_transaction());
    case v1::PipelineRequest::kCreateTable:
      return run(in.mutable_create_table(), out.mutable_create_table());
    case v1::PipelineRequest::kDescribeTable:
      return run(in.mutable_describe_table(), out.mutable_describe_table());
    case v1::PipelineRequest::kListTables:
      return run(in.mutable_list_tables(), out.mutable_list_tables());
    case v1::PipelineRequest::kUpdateTable:
      return run(in.mutable_update_table(), out.mutable_update_table());
    case v1::PipelineRequest::kDeleteTable:
      return run(in.mutable_delete_table(), out.mutable_delete_table());
    case v1::PipelineRequest::kListStreams:
      return run(in.mutable_list_streams(), out.mutable_list_streams());
    case v1::PipelineRequest::kDescribeStream:
      return run(in.mutable_describe_stream(), out.mutable_describe_stream());
    case v1::PipelineRequest::kGetShardIterator:
      return run(in.mutable_get_shard_iterator(), out.mutable_get_shard_iterator());
    case v1::PipelineRequest::kGetRecords:
      return run(in.mutable_get_records(), out.mutable_get_records());
    case v1::PipelineRequest::kUpdateTimeToLive:
      return run(in.mutable_update_time_to_live(), out.mutable_update_time_to_live());
    case v1::PipelineRequest::kDescribeTimeToLive:
      return run(in.mutable_describe_time_to_live(), out.mutable_describe_time_to_live());
    case v1::PipelineRequest::kCreateBackup:
      return run(in.mutable_create_backup(), out.mutable_create_backup());
    case v1::PipelineRequest::kDescribeBackup:
      return run(in.mutable_describe_backup(), out.mutable_describe_backup());
    case v1::PipelineRequest::kListBackups:
      return run(in.mutable_list_backups(), out.mutable_list_backups());
    case v1::PipelineRequest::kDeleteBackup:
      return run(in.mutable_delete_backup(), out.mutable_delete_backup());
    case v1::PipelineRequest::kRestoreTableFromBackup:
      return run(in.mutable_restore_table_from_backup(), out.mutable_restore_table_from_backup());
    case v1::PipelineRequest::kReadBackup:
      return run(in.mutable_read_backup(), out.mutable_read_backup());
    case v1::PipelineRequest::kDescribeLoad:
      return run(in.mutable_describe_load(), out.mutable_describe_load());
    case v1::PipelineRequest::kDescribeCluster:
      return run(in.mutable_describe_cluster(), out.mutable_describe_cluster());
    case v1::PipelineRequest::kDecommissionNode:
      return run(in.mutable_decommission_node(), out.mutable_decommission_node());
    case v1::PipelineRequest::kVerifyPartition:
      return run(in.mutable_verify_partition(), out.mutable_verify_partition());
    case v1::PipelineRequest::kFinishUpgrade:
      return run(in.mutable_finish_upgrade(), out.mutable_finish_upgrade());
    case v1::PipelineRequest::kCreateKey:
      return run(in.mutable_create_key(), out.mutable_create_key());
    case v1::PipelineRequest::kListKeys:
      return run(in.mutable_list_keys(), out.mutable_list_keys());
    case v1::PipelineRequest::kRevokeKey:
      return run(in.mutable_revoke_key(), out.mutable_revoke_key());
    case v1::PipelineRequest::REQUEST_NOT_SET:
      break;
  }
  CHECK(false, "an empty envelope was dispatched");
}

}  // namespace roundel::router::rpc
