// A blocking client of roundel.v1. proto/roundel/v1 describes the calls.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <string>

#include "base/time.h"
#include "client/security.h"
#include "roundel/v1/roundel.pb.h"

namespace roundel::client {

// With the router's own 30 seconds, this keeps retries within the two minutes in which a request
// id makes them safe.
inline constexpr Duration kLongestTimeout = 90s;

// Makes one attempt at a unary call. The failure's code is zero if it succeeded.
using Transport = std::function<v1::Failure(const google::protobuf::Message& request,
                                            google::protobuf::Message& response, Duration timeout)>;

struct Options {
  // For each call or page, with all its retries. At most kLongestTimeout.
  Duration timeout = 10s;
  // Whether to repeat a call that was throttled, or whose router or leader went away.
  bool retry = true;
  Security security;
  // For a client inside a router. It takes the place of gRPC, and there is then no Subscribe.
  Transport transport;
};

// What a failed call's status says beyond its code and message. If no router answered, `name` is
// empty and the client has filled in the rest.
v1::ErrorDetail DetailOf(const absl::Status& status);

// A write that has no request_id is given one, so that it takes effect once however often it is
// retried. A router that has never been reached is not waited for. Any thread may call any method.
class Client {
 public:
  // Is given each page, and returns whether it wants the next.
  template <typename Response>
  using PageVisitor = std::function<bool(const Response&)>;

  // `endpoint` is a router's HOST:PORT. The first call connects to it.
  explicit Client(std::string endpoint, Options options = {});
  ~Client();

  absl::StatusOr<v1::CreateTableResponse> CreateTable(v1::CreateTableRequest request);
  absl::StatusOr<v1::DescribeTableResponse> DescribeTable(v1::DescribeTableRequest request);
  absl::StatusOr<v1::ListTablesResponse> ListTables(v1::ListTablesRequest request);
  absl::StatusOr<v1::UpdateTableResponse> UpdateTable(v1::UpdateTableRequest request);
  absl::StatusOr<v1::DeleteTableResponse> DeleteTable(v1::DeleteTableRequest request);

  absl::StatusOr<v1::PutItemResponse> PutItem(v1::PutItemRequest request);
  absl::StatusOr<v1::GetItemResponse> GetItem(v1::GetItemRequest request);
  absl::StatusOr<v1::UpdateItemResponse> UpdateItem(v1::UpdateItemRequest request);
  absl::StatusOr<v1::DeleteItemResponse> DeleteItem(v1::DeleteItemRequest request);

  // These read one page.
  absl::StatusOr<v1::QueryResponse> Query(v1::QueryRequest request);
  absl::StatusOr<v1::ScanResponse> Scan(v1::ScanRequest request);
  // These follow continuations.
  absl::Status QueryPages(v1::QueryRequest request, const PageVisitor<v1::QueryResponse>& visit);
  absl::Status ScanPages(v1::ScanRequest request, const PageVisitor<v1::ScanResponse>& visit);

  absl::StatusOr<v1::SearchVectorsResponse> SearchVectors(v1::SearchVectorsRequest request);

  // What a batch leaves unprocessed is the caller's to send again.
  absl::StatusOr<v1::BatchGetItemResponse> BatchGetItem(v1::BatchGetItemRequest request);
  absl::StatusOr<v1::BatchWriteItemResponse> BatchWriteItem(v1::BatchWriteItemRequest request);

  // DetailOf a cancelled transaction has a reason for each item.
  absl::StatusOr<v1::TransactWriteItemsResponse> TransactWriteItems(
      v1::TransactWriteItemsRequest request);
  absl::StatusOr<v1::TransactGetItemsResponse> TransactGetItems(
      v1::TransactGetItemsRequest request);

  // Gives `visit` each response until it wants no more or the stream ends. A subscription that
  // breaks is resumed from its last position, and the timeout is for doing that.
  absl::Status Subscribe(v1::SubscribeRequest request,
                         const PageVisitor<v1::SubscribeResponse>& visit);
  absl::StatusOr<v1::GetShardIteratorResponse> GetShardIterator(
      v1::GetShardIteratorRequest request);
  absl::StatusOr<v1::GetRecordsResponse> GetRecords(v1::GetRecordsRequest request);
  absl::StatusOr<v1::UpdateTimeToLiveResponse> UpdateTimeToLive(
      v1::UpdateTimeToLiveRequest request);

  absl::StatusOr<v1::CreateTriggerResponse> CreateTrigger(v1::CreateTriggerRequest request);
  absl::StatusOr<v1::ListTriggersResponse> ListTriggers(v1::ListTriggersRequest request);
  absl::StatusOr<v1::DeleteTriggerResponse> DeleteTrigger(v1::DeleteTriggerRequest request);
  absl::StatusOr<v1::LeaseShardsResponse> LeaseShards(v1::LeaseShardsRequest request);
  absl::StatusOr<v1::SaveCheckpointResponse> SaveCheckpoint(v1::SaveCheckpointRequest request);

  // PartiQL. The first runs a write or reads one page, and the second follows next_token.
  absl::StatusOr<v1::ExecuteStatementResponse> ExecuteStatement(
      v1::ExecuteStatementRequest request);
  absl::Status StatementPages(v1::ExecuteStatementRequest request,
                              const PageVisitor<v1::ExecuteStatementResponse>& visit);
  absl::StatusOr<v1::BatchExecuteStatementResponse> BatchExecuteStatement(
      v1::BatchExecuteStatementRequest request);
  absl::StatusOr<v1::ExecuteTransactionResponse> ExecuteTransaction(
      v1::ExecuteTransactionRequest request);

  absl::StatusOr<v1::CreateBackupResponse> CreateBackup(v1::CreateBackupRequest request);
  absl::StatusOr<v1::DescribeBackupResponse> DescribeBackup(v1::DescribeBackupRequest request);
  absl::StatusOr<v1::ListBackupsResponse> ListBackups(v1::ListBackupsRequest request);
  absl::StatusOr<v1::DeleteBackupResponse> DeleteBackup(v1::DeleteBackupRequest request);
  absl::StatusOr<v1::RestoreTableFromBackupResponse> RestoreTableFromBackup(
      v1::RestoreTableFromBackupRequest request);
  absl::StatusOr<v1::ReadBackupResponse> ReadBackup(v1::ReadBackupRequest request);

  absl::StatusOr<v1::ExportTableToPointInTimeResponse> ExportTableToPointInTime(
      v1::ExportTableToPointInTimeRequest request);
  absl::StatusOr<v1::DescribeExportResponse> DescribeExport(v1::DescribeExportRequest request);
  absl::StatusOr<v1::ListExportsResponse> ListExports(v1::ListExportsRequest request);
  absl::StatusOr<v1::ImportTableResponse> ImportTable(v1::ImportTableRequest request);
  absl::StatusOr<v1::DescribeImportResponse> DescribeImport(v1::DescribeImportRequest request);
  absl::StatusOr<v1::ListImportsResponse> ListImports(v1::ListImportsRequest request);
  absl::StatusOr<v1::PutBackupScheduleResponse> PutBackupSchedule(
      v1::PutBackupScheduleRequest request);
  absl::StatusOr<v1::ListBackupSchedulesResponse> ListBackupSchedules(
      v1::ListBackupSchedulesRequest request);
  absl::StatusOr<v1::DeleteBackupScheduleResponse> DeleteBackupSchedule(
      v1::DeleteBackupScheduleRequest request);
  // Point-in-time recovery.
  absl::StatusOr<v1::UpdateContinuousBackupsResponse> UpdateContinuousBackups(
      v1::UpdateContinuousBackupsRequest request);
  absl::StatusOr<v1::DescribeContinuousBackupsResponse> DescribeContinuousBackups(
      v1::DescribeContinuousBackupsRequest request);
  absl::StatusOr<v1::RestoreTableToPointInTimeResponse> RestoreTableToPointInTime(
      v1::RestoreTableToPointInTimeRequest request);
  absl::StatusOr<v1::PreviewRewindResponse> PreviewRewind(v1::PreviewRewindRequest request);
  absl::StatusOr<v1::RewindTablesResponse> RewindTables(v1::RewindTablesRequest request);
  absl::StatusOr<v1::ListItemVersionsResponse> ListItemVersions(
      v1::ListItemVersionsRequest request);
  absl::StatusOr<v1::ReadTableAtResponse> ReadTableAt(v1::ReadTableAtRequest request);

  absl::StatusOr<v1::UpdateAutoScalingResponse> UpdateAutoScaling(
      v1::UpdateAutoScalingRequest request);
  absl::StatusOr<v1::ListAutoScalingResponse> ListAutoScaling(v1::ListAutoScalingRequest request);
  absl::StatusOr<v1::UpdateContributorInsightsResponse> UpdateContributorInsights(
      v1::UpdateContributorInsightsRequest request);
  absl::StatusOr<v1::DescribeContributorInsightsResponse> DescribeContributorInsights(
      v1::DescribeContributorInsightsRequest request);
  absl::StatusOr<v1::ListContributorInsightsResponse> ListContributorInsights(
      v1::ListContributorInsightsRequest request);

  absl::StatusOr<v1::DescribeClusterResponse> DescribeCluster();
  absl::StatusOr<v1::DecommissionNodeResponse> DecommissionNode(
      v1::DecommissionNodeRequest request);
  absl::StatusOr<v1::VerifyPartitionResponse> VerifyPartition(v1::VerifyPartitionRequest request);
  absl::StatusOr<v1::SplitPartitionResponse> SplitPartition(v1::SplitPartitionRequest request);
  absl::StatusOr<v1::UpdateSettingsResponse> UpdateSettings(v1::UpdateSettingsRequest request);
  absl::StatusOr<v1::FinishUpgradeResponse> FinishUpgrade();
  absl::StatusOr<v1::DescribeLoadResponse> DescribeLoad(v1::DescribeLoadRequest request);

  // Only a CreateKey that gives its own id and secret is sure to make one key if it is retried.
  absl::StatusOr<v1::CreateKeyResponse> CreateKey(v1::CreateKeyRequest request);
  absl::StatusOr<v1::ListKeysResponse> ListKeys(v1::ListKeysRequest request);
  absl::StatusOr<v1::RevokeKeyResponse> RevokeKey(v1::RevokeKeyRequest request);
  absl::StatusOr<v1::PutResourcePolicyResponse> PutResourcePolicy(
      v1::PutResourcePolicyRequest request);
  absl::StatusOr<v1::GetResourcePolicyResponse> GetResourcePolicy(
      v1::GetResourcePolicyRequest request);
  absl::StatusOr<v1::DeleteResourcePolicyResponse> DeleteResourcePolicy(
      v1::DeleteResourcePolicyRequest request);

 private:
  class Connection;
  std::unique_ptr<Connection> connection_;
};

}  // namespace roundel::client
