#include "client/client.h"

#include <absl/strings/ascii.h>
#include <absl/strings/cord.h>
#include <absl/strings/match.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <thread>
#include <utility>

#include "base/check.h"
#include "base/status.h"
#include "roundel/v1/roundel.grpc.pb.h"

namespace roundel::client {
namespace {

using Stub = v1::Roundel::Stub;
using Clock = std::chrono::system_clock;  // The only one that gRPC's deadlines take.

constexpr const char* kDetailUrl = "type.googleapis.com/roundel.v1.ErrorDetail";
constexpr Duration kFirstBackoff = 10ms;
constexpr Duration kLongestBackoff = 1s;
// An attempt with less time than this would only turn a clear refusal into an unknown outcome.
constexpr Duration kShortestAttempt = 200ms;

uint64_t RandomBits() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>()(device);
}

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& endpoint, const Security& security) {
  grpc::ChannelArguments arguments;
  // Numbers are sent with all their zeros, so a page can be some 45 times its size as items.
  arguments.SetMaxReceiveMessageSize(128 << 20);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  return grpc::CreateCustomChannel("dns:///" + endpoint, ChannelCredentialsFor(security),
                                   arguments);
}

absl::Status ToStatus(const v1::Failure& failure) {
  absl::Status status(static_cast<absl::StatusCode>(failure.code()), failure.message());
  status.SetPayload(kDetailUrl, absl::Cord(failure.detail().SerializeAsString()));
  return status;
}

// These take a request that has a request_id.
bool MayWrite(const google::protobuf::Message& /*request*/) { return true; }
bool MayWrite(const v1::ExecuteStatementRequest& request) {
  return !absl::StartsWithIgnoreCase(absl::StripLeadingAsciiWhitespace(request.statement().text()),
                                     "SELECT");
}

template <typename Request, typename Response>
absl::Status FollowPages(Client& client, absl::StatusOr<Response> (Client::*read)(Request),
                         Request request, const Client::PageVisitor<Response>& visit) {
  while (true) {
    ASSIGN_OR_RETURN(const Response page, (client.*read)(request));
    if (!visit(page) || !page.has_continuation()) return absl::OkStatus();
    *request.mutable_continuation() = page.continuation();
  }
}

}  // namespace

class Client::Connection {
 public:
  Connection(std::string endpoint, Options options)
      : endpoint_(std::move(endpoint)),
        options_(std::move(options)),
        channel_(options_.transport ? nullptr : OpenChannel(endpoint_, options_.security)),
        stub_(channel_ ? std::make_unique<Stub>(channel_) : nullptr),
        ever_connected_(channel_ == nullptr) {
    CHECK(options_.timeout <= kLongestTimeout, "retries would outlast their request id");
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                Request request) {
    std::string request_id;
    if constexpr (requires { request.request_id(); }) {
      if (request.request_id().empty()) {
        request.set_request_id(fmt::format("{:016x}{:016x}", RandomBits(), RandomBits()));
      }
      if (MayWrite(request)) request_id = request.request_id();
    }
    Response response;
    const auto send = [&](grpc::ClientContext& context) {
      return (*stub_.*method)(&context, request, &response);
    };
    RETURN_IF_ERROR(Persist(request_id, [&](Clock::time_point deadline) {
      return stub_ ? Attempt(send, deadline)
                   : options_.transport(request, response, deadline - Clock::now());
    }));
    return response;
  }

  absl::Status Subscribe(v1::SubscribeRequest request,
                         const PageVisitor<v1::SubscribeResponse>& visit) {
    if (!stub_) return absl::UnimplementedError("a client with a transport cannot subscribe");
    for (bool resume = true; resume;) {
      const auto send = [&](grpc::ClientContext& context) {
        bool begun = false;
        const grpc::Status status = Follow(context, request, visit, begun);
        // It gets the whole of the timeout again.
        resume = begun && options_.retry && status.error_code() == grpc::UNAVAILABLE;
        return resume ? grpc::Status::OK : status;
      };
      RETURN_IF_ERROR(
          Persist("", [&](Clock::time_point deadline) { return Attempt(send, deadline); }));
    }
    return absl::OkStatus();
  }

 private:
  using Send = std::function<grpc::Status(grpc::ClientContext&)>;

  // One call of Subscribe, which moves the request's position on.
  grpc::Status Follow(grpc::ClientContext& context, v1::SubscribeRequest& request,
                      const PageVisitor<v1::SubscribeResponse>& visit, bool& begun) {
    context.set_deadline(Clock::time_point::max());
    const auto reader = stub_->Subscribe(&context, request);
    bool wanted = true;
    for (v1::SubscribeResponse response; wanted && reader->Read(&response);) {
      begun = true;
      request.set_position(response.position());
      wanted = visit(response);
    }
    if (!wanted) context.TryCancel();
    const grpc::Status status = reader->Finish();
    return wanted ? status : grpc::Status::OK;
  }

  // Makes attempts until one settles the call or time runs out. Only writes have a `request_id`.
  absl::Status Persist(const std::string& request_id,
                       const std::function<v1::Failure(Clock::time_point deadline)>& attempt) {
    const Clock::time_point deadline = Clock::now() + options_.timeout;
    bool in_doubt = false;
    for (Duration backoff = kFirstBackoff;; backoff = std::min(2 * backoff, kLongestBackoff)) {
      v1::Failure failure = attempt(deadline);
      if (failure.code() == grpc::OK) return absl::OkStatus();

      // That a retry was turned away says nothing of the attempts before it.
      const v1::ErrorDetail& detail = failure.detail();
      in_doubt = detail.outcome_unknown() || (in_doubt && detail.retryable());

      const Duration pause = std::chrono::milliseconds(detail.retry_after_millis()) +
                             RandomBits() % backoff.count() * 1ns;
      if (options_.retry && detail.retryable() && ever_connected_ &&
          Clock::now() + pause + kShortestAttempt < deadline) {
        std::this_thread::sleep_for(pause);
        continue;
      }
      in_doubt = in_doubt && !request_id.empty();
      failure.mutable_detail()->set_outcome_unknown(in_doubt);
      if (in_doubt) {
        *failure.mutable_message() += fmt::format(
            " (the write may have taken effect: to find out, repeat it at once with request id {})",
            request_id);
      }
      return ToStatus(failure);
    }
  }

  // The code is OK if the attempt succeeded.
  v1::Failure Attempt(const Send& send, Clock::time_point deadline) {
    v1::Failure failure;
    if (!Connect(deadline)) {
      failure.set_code(grpc::UNAVAILABLE);
      failure.set_message(
          fmt::format("cannot connect to {}{}", endpoint_,
                      options_.security.authority.empty()
                          ? ""
                          : " over TLS, with a certificate for that host from this CA"));
      failure.mutable_detail()->set_retryable(true);
      return failure;
    }

    grpc::ClientContext context;
    context.set_deadline(deadline);
    PresentKey(options_.security, context);
    const grpc::Status status = send(context);
    if (status.ok()) return failure;
    failure.set_code(status.error_code());

    v1::RpcStatus trailer;
    if (trailer.ParseFromString(status.error_details()) && trailer.details_size() > 0 &&
        trailer.details(0).UnpackTo(failure.mutable_detail())) {
      failure.set_message(status.error_message());
      return failure;
    }
    // gRPC itself has refused the call, or has lost it on the way there or back.
    failure.set_message(fmt::format("no answer from a router at {}{}{}", endpoint_,
                                    status.error_message().empty() ? "" : ": ",
                                    status.error_message()));
    failure.mutable_detail()->set_retryable(status.error_code() == grpc::UNAVAILABLE ||
                                            status.error_code() == grpc::CANCELLED ||
                                            status.error_code() == grpc::DEADLINE_EXCEEDED);
    failure.mutable_detail()->set_outcome_unknown(status.error_code() != grpc::UNIMPLEMENTED);
    return failure;
  }

  // Connecting apart from sending tells a request that never left from one that was lost.
  bool Connect(Clock::time_point deadline) {
    while (true) {
      const grpc_connectivity_state state = channel_->GetState(/*try_to_connect=*/true);
      if (state == GRPC_CHANNEL_READY) break;
      if (state == GRPC_CHANNEL_TRANSIENT_FAILURE && !ever_connected_) return false;
      if (!channel_->WaitForStateChange(state, deadline)) return false;
    }
    ever_connected_ = true;
    return true;
  }

  const std::string endpoint_;
  const Options options_;
  // These two are null if there is a transport.
  const std::shared_ptr<grpc::Channel> channel_;
  const std::unique_ptr<Stub> stub_;
  std::atomic<bool> ever_connected_;
};

v1::ErrorDetail DetailOf(const absl::Status& status) {
  v1::ErrorDetail detail;
  const auto payload = status.GetPayload(kDetailUrl);
  if (payload && !detail.ParseFromString(std::string(*payload))) detail.Clear();
  return detail;
}

Client::Client(std::string endpoint, Options options)
    : connection_(std::make_unique<Connection>(std::move(endpoint), std::move(options))) {}

Client::~Client() = default;

absl::StatusOr<v1::CreateTableResponse> Client::CreateTable(v1::CreateTableRequest request) {
  return connection_->Call(&Stub::CreateTable, std::move(request));
}

absl::StatusOr<v1::DescribeTableResponse> Client::DescribeTable(v1::DescribeTableRequest request) {
  return connection_->Call(&Stub::DescribeTable, std::move(request));
}

absl::StatusOr<v1::ListTablesResponse> Client::ListTables(v1::ListTablesRequest request) {
  return connection_->Call(&Stub::ListTables, std::move(request));
}

absl::StatusOr<v1::UpdateTableResponse> Client::UpdateTable(v1::UpdateTableRequest request) {
  return connection_->Call(&Stub::UpdateTable, std::move(request));
}

absl::StatusOr<v1::DeleteTableResponse> Client::DeleteTable(v1::DeleteTableRequest request) {
  return connection_->Call(&Stub::DeleteTable, std::move(request));
}

absl::StatusOr<v1::PutItemResponse> Client::PutItem(v1::PutItemRequest request) {
  return connection_->Call(&Stub::PutItem, std::move(request));
}

absl::StatusOr<v1::GetItemResponse> Client::GetItem(v1::GetItemRequest request) {
  return connection_->Call(&Stub::GetItem, std::move(request));
}

absl::StatusOr<v1::UpdateItemResponse> Client::UpdateItem(v1::UpdateItemRequest request) {
  return connection_->Call(&Stub::UpdateItem, std::move(request));
}

absl::StatusOr<v1::DeleteItemResponse> Client::DeleteItem(v1::DeleteItemRequest request) {
  return connection_->Call(&Stub::DeleteItem, std::move(request));
}

absl::StatusOr<v1::QueryResponse> Client::Query(v1::QueryRequest request) {
  return connection_->Call(&Stub::Query, std::move(request));
}

absl::StatusOr<v1::ScanResponse> Client::Scan(v1::ScanRequest request) {
  return connection_->Call(&Stub::Scan, std::move(request));
}

absl::StatusOr<v1::SearchVectorsResponse> Client::SearchVectors(v1::SearchVectorsRequest request) {
  return connection_->Call(&Stub::SearchVectors, std::move(request));
}

absl::StatusOr<v1::BatchGetItemResponse> Client::BatchGetItem(v1::BatchGetItemRequest request) {
  return connection_->Call(&Stub::BatchGetItem, std::move(request));
}

absl::StatusOr<v1::BatchWriteItemResponse> Client::BatchWriteItem(
    v1::BatchWriteItemRequest request) {
  return connection_->Call(&Stub::BatchWriteItem, std::move(request));
}

absl::StatusOr<v1::TransactWriteItemsResponse> Client::TransactWriteItems(
    v1::TransactWriteItemsRequest request) {
  return connection_->Call(&Stub::TransactWriteItems, std::move(request));
}

absl::StatusOr<v1::TransactGetItemsResponse> Client::TransactGetItems(
    v1::TransactGetItemsRequest request) {
  return connection_->Call(&Stub::TransactGetItems, std::move(request));
}

absl::Status Client::Subscribe(v1::SubscribeRequest request,
                               const PageVisitor<v1::SubscribeResponse>& visit) {
  return connection_->Subscribe(std::move(request), visit);
}

absl::StatusOr<v1::GetShardIteratorResponse> Client::GetShardIterator(
    v1::GetShardIteratorRequest request) {
  return connection_->Call(&Stub::GetShardIterator, std::move(request));
}

absl::StatusOr<v1::GetRecordsResponse> Client::GetRecords(v1::GetRecordsRequest request) {
  return connection_->Call(&Stub::GetRecords, std::move(request));
}

absl::StatusOr<v1::CreateTriggerResponse> Client::CreateTrigger(v1::CreateTriggerRequest request) {
  return connection_->Call(&Stub::CreateTrigger, std::move(request));
}

absl::StatusOr<v1::ListTriggersResponse> Client::ListTriggers(v1::ListTriggersRequest request) {
  return connection_->Call(&Stub::ListTriggers, std::move(request));
}

absl::StatusOr<v1::DeleteTriggerResponse> Client::DeleteTrigger(v1::DeleteTriggerRequest request) {
  return connection_->Call(&Stub::DeleteTrigger, std::move(request));
}

absl::StatusOr<v1::LeaseShardsResponse> Client::LeaseShards(v1::LeaseShardsRequest request) {
  return connection_->Call(&Stub::LeaseShards, std::move(request));
}

absl::StatusOr<v1::SaveCheckpointResponse> Client::SaveCheckpoint(
    v1::SaveCheckpointRequest request) {
  return connection_->Call(&Stub::SaveCheckpoint, std::move(request));
}

absl::StatusOr<v1::UpdateTimeToLiveResponse> Client::UpdateTimeToLive(
    v1::UpdateTimeToLiveRequest request) {
  return connection_->Call(&Stub::UpdateTimeToLive, std::move(request));
}

absl::StatusOr<v1::ExecuteStatementResponse> Client::ExecuteStatement(
    v1::ExecuteStatementRequest request) {
  return connection_->Call(&Stub::ExecuteStatement, std::move(request));
}

absl::StatusOr<v1::BatchExecuteStatementResponse> Client::BatchExecuteStatement(
    v1::BatchExecuteStatementRequest request) {
  return connection_->Call(&Stub::BatchExecuteStatement, std::move(request));
}

absl::StatusOr<v1::ExecuteTransactionResponse> Client::ExecuteTransaction(
    v1::ExecuteTransactionRequest request) {
  return connection_->Call(&Stub::ExecuteTransaction, std::move(request));
}

absl::Status Client::StatementPages(v1::ExecuteStatementRequest request,
                                    const PageVisitor<v1::ExecuteStatementResponse>& visit) {
  while (true) {
    ASSIGN_OR_RETURN(const v1::ExecuteStatementResponse page, ExecuteStatement(request));
    if (!visit(page) || page.next_token().empty()) return absl::OkStatus();
    request.set_next_token(page.next_token());
  }
}

absl::StatusOr<v1::CreateBackupResponse> Client::CreateBackup(v1::CreateBackupRequest request) {
  return connection_->Call(&Stub::CreateBackup, std::move(request));
}

absl::StatusOr<v1::DescribeBackupResponse> Client::DescribeBackup(
    v1::DescribeBackupRequest request) {
  return connection_->Call(&Stub::DescribeBackup, std::move(request));
}

absl::StatusOr<v1::ListBackupsResponse> Client::ListBackups(v1::ListBackupsRequest request) {
  return connection_->Call(&Stub::ListBackups, std::move(request));
}

absl::StatusOr<v1::DeleteBackupResponse> Client::DeleteBackup(v1::DeleteBackupRequest request) {
  return connection_->Call(&Stub::DeleteBackup, std::move(request));
}

absl::StatusOr<v1::RestoreTableFromBackupResponse> Client::RestoreTableFromBackup(
    v1::RestoreTableFromBackupRequest request) {
  return connection_->Call(&Stub::RestoreTableFromBackup, std::move(request));
}

absl::StatusOr<v1::ReadBackupResponse> Client::ReadBackup(v1::ReadBackupRequest request) {
  return connection_->Call(&Stub::ReadBackup, std::move(request));
}

absl::StatusOr<v1::UpdateContinuousBackupsResponse> Client::UpdateContinuousBackups(
    v1::UpdateContinuousBackupsRequest request) {
  return connection_->Call(&Stub::UpdateContinuousBackups, std::move(request));
}

absl::StatusOr<v1::DescribeContinuousBackupsResponse> Client::DescribeContinuousBackups(
    v1::DescribeContinuousBackupsRequest request) {
  return connection_->Call(&Stub::DescribeContinuousBackups, std::move(request));
}

absl::StatusOr<v1::RestoreTableToPointInTimeResponse> Client::RestoreTableToPointInTime(
    v1::RestoreTableToPointInTimeRequest request) {
  return connection_->Call(&Stub::RestoreTableToPointInTime, std::move(request));
}

absl::StatusOr<v1::PreviewRewindResponse> Client::PreviewRewind(v1::PreviewRewindRequest request) {
  return connection_->Call(&Stub::PreviewRewind, std::move(request));
}

absl::StatusOr<v1::RewindTablesResponse> Client::RewindTables(v1::RewindTablesRequest request) {
  return connection_->Call(&Stub::RewindTables, std::move(request));
}

absl::StatusOr<v1::ListItemVersionsResponse> Client::ListItemVersions(
    v1::ListItemVersionsRequest request) {
  return connection_->Call(&Stub::ListItemVersions, std::move(request));
}

absl::StatusOr<v1::ReadTableAtResponse> Client::ReadTableAt(v1::ReadTableAtRequest request) {
  return connection_->Call(&Stub::ReadTableAt, std::move(request));
}

absl::StatusOr<v1::DescribeClusterResponse> Client::DescribeCluster() {
  return connection_->Call(&Stub::DescribeCluster, v1::DescribeClusterRequest());
}

absl::StatusOr<v1::DecommissionNodeResponse> Client::DecommissionNode(
    v1::DecommissionNodeRequest request) {
  return connection_->Call(&Stub::DecommissionNode, std::move(request));
}

absl::StatusOr<v1::FinishUpgradeResponse> Client::FinishUpgrade() {
  return connection_->Call(&Stub::FinishUpgrade, v1::FinishUpgradeRequest());
}

absl::StatusOr<v1::VerifyPartitionResponse> Client::VerifyPartition(
    v1::VerifyPartitionRequest request) {
  return connection_->Call(&Stub::VerifyPartition, std::move(request));
}

absl::StatusOr<v1::SplitPartitionResponse> Client::SplitPartition(
    v1::SplitPartitionRequest request) {
  return connection_->Call(&Stub::SplitPartition, std::move(request));
}

absl::StatusOr<v1::UpdateSettingsResponse> Client::UpdateSettings(
    v1::UpdateSettingsRequest request) {
  return connection_->Call(&Stub::UpdateSettings, std::move(request));
}

absl::StatusOr<v1::ExportTableToPointInTimeResponse> Client::ExportTableToPointInTime(
    v1::ExportTableToPointInTimeRequest request) {
  return connection_->Call(&Stub::ExportTableToPointInTime, std::move(request));
}

absl::StatusOr<v1::DescribeExportResponse> Client::DescribeExport(
    v1::DescribeExportRequest request) {
  return connection_->Call(&Stub::DescribeExport, std::move(request));
}

absl::StatusOr<v1::ListExportsResponse> Client::ListExports(v1::ListExportsRequest request) {
  return connection_->Call(&Stub::ListExports, std::move(request));
}

absl::StatusOr<v1::ImportTableResponse> Client::ImportTable(v1::ImportTableRequest request) {
  return connection_->Call(&Stub::ImportTable, std::move(request));
}

absl::StatusOr<v1::DescribeImportResponse> Client::DescribeImport(
    v1::DescribeImportRequest request) {
  return connection_->Call(&Stub::DescribeImport, std::move(request));
}

absl::StatusOr<v1::ListImportsResponse> Client::ListImports(v1::ListImportsRequest request) {
  return connection_->Call(&Stub::ListImports, std::move(request));
}

absl::StatusOr<v1::PutBackupScheduleResponse> Client::PutBackupSchedule(
    v1::PutBackupScheduleRequest request) {
  return connection_->Call(&Stub::PutBackupSchedule, std::move(request));
}

absl::StatusOr<v1::ListBackupSchedulesResponse> Client::ListBackupSchedules(
    v1::ListBackupSchedulesRequest request) {
  return connection_->Call(&Stub::ListBackupSchedules, std::move(request));
}

absl::StatusOr<v1::DeleteBackupScheduleResponse> Client::DeleteBackupSchedule(
    v1::DeleteBackupScheduleRequest request) {
  return connection_->Call(&Stub::DeleteBackupSchedule, std::move(request));
}

absl::StatusOr<v1::UpdateAutoScalingResponse> Client::UpdateAutoScaling(
    v1::UpdateAutoScalingRequest request) {
  return connection_->Call(&Stub::UpdateAutoScaling, std::move(request));
}

absl::StatusOr<v1::ListAutoScalingResponse> Client::ListAutoScaling(
    v1::ListAutoScalingRequest request) {
  return connection_->Call(&Stub::ListAutoScaling, std::move(request));
}

absl::StatusOr<v1::UpdateContributorInsightsResponse> Client::UpdateContributorInsights(
    v1::UpdateContributorInsightsRequest request) {
  return connection_->Call(&Stub::UpdateContributorInsights, std::move(request));
}

absl::StatusOr<v1::DescribeContributorInsightsResponse> Client::DescribeContributorInsights(
    v1::DescribeContributorInsightsRequest request) {
  return connection_->Call(&Stub::DescribeContributorInsights, std::move(request));
}

absl::StatusOr<v1::ListContributorInsightsResponse> Client::ListContributorInsights(
    v1::ListContributorInsightsRequest request) {
  return connection_->Call(&Stub::ListContributorInsights, std::move(request));
}

absl::StatusOr<v1::DescribeLoadResponse> Client::DescribeLoad(v1::DescribeLoadRequest request) {
  return connection_->Call(&Stub::DescribeLoad, std::move(request));
}

absl::StatusOr<v1::CreateKeyResponse> Client::CreateKey(v1::CreateKeyRequest request) {
  return connection_->Call(&Stub::CreateKey, std::move(request));
}

absl::StatusOr<v1::ListKeysResponse> Client::ListKeys(v1::ListKeysRequest request) {
  return connection_->Call(&Stub::ListKeys, std::move(request));
}

absl::StatusOr<v1::RevokeKeyResponse> Client::RevokeKey(v1::RevokeKeyRequest request) {
  return connection_->Call(&Stub::RevokeKey, std::move(request));
}

absl::StatusOr<v1::PutResourcePolicyResponse> Client::PutResourcePolicy(
    v1::PutResourcePolicyRequest request) {
  return connection_->Call(&Stub::PutResourcePolicy, std::move(request));
}

absl::StatusOr<v1::GetResourcePolicyResponse> Client::GetResourcePolicy(
    v1::GetResourcePolicyRequest request) {
  return connection_->Call(&Stub::GetResourcePolicy, std::move(request));
}

absl::StatusOr<v1::DeleteResourcePolicyResponse> Client::DeleteResourcePolicy(
    v1::DeleteResourcePolicyRequest request) {
  return connection_->Call(&Stub::DeleteResourcePolicy, std::move(request));
}

absl::Status Client::QueryPages(v1::QueryRequest request,
                                const PageVisitor<v1::QueryResponse>& visit) {
  return FollowPages(*this, &Client::Query, std::move(request), visit);
}

absl::Status Client::ScanPages(v1::ScanRequest request,
                               const PageVisitor<v1::ScanResponse>& visit) {
  return FollowPages(*this, &Client::Scan, std::move(request), visit);
}

}  // namespace roundel::client
