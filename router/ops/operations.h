// The list of operations. Both doors, the access rules, admission and the metrics follow from it.
// CONTRIBUTING.md walks through adding one.
#pragma once

#include <cstddef>
#include <string_view>

#include "roundel/v1/access.pb.h"
#include "roundel/v1/cluster.pb.h"
#include "roundel/v1/load.pb.h"
#include "roundel/v1/scaling.pb.h"
#include "roundel/v1/stream.pb.h"
#include "roundel/v1/table.pb.h"
#include "roundel/v1/trigger.pb.h"
#include "router/access/permission.h"
#include "router/ops/backups/requests.h"
#include "router/ops/context.h"
#include "router/ops/items/requests.h"
#include "router/ops/jobs/requests.h"
#include "router/ops/recovery/requests.h"
#include "router/ops/streams/requests.h"
#include "router/ops/tables/requests.h"
#include "router/partiql/requests.h"

// A row begins with the doors that serve it, and then has:
//
//   name     It takes a NAMERequest and gives a NAMEResponse. Its handler is the overload of Run
//            for that request. dynamodb::NAME reads it from DynamoDB's JSON.
//   model    The namespace of those two types. In v1 they are the gRPC messages. The router has its
//            own where the messages would be slow or say too little; rpc::Take and rpc::Fill
//            translate those.
//   role     The least that the caller's key must have, if it has a role and no policy.
//   check    What it must have that over: a method of Permission, in router/access/permission.h.
//            A policy knows the operation as dynamodb:NAME, or as roundel:NAME if AWS lacks it.
//   ...      Any fields of Operation, below.
//
// A DYNAMODB row has only a name. It reaches the cluster through the other rows, if at all, and so
// needs what they need, though under its own name.
//
// clang-format off
#define ROUNDEL_OPERATIONS(BOTH, GRPC, DYNAMODB) \
  /* Items: ops/items and ops/transactions. */ \
  BOTH(PutItem, router, kReadWrite, Item(request), .data = true, .writes = true) \
  BOTH(UpdateItem, router, kReadWrite, Item(request), .data = true, .writes = true) \
  BOTH(DeleteItem, router, kReadWrite, Item(request), .data = true) \
  BOTH(GetItem, router, kReadOnly, Item(request), .data = true, .reads_one_item = true) \
  BOTH(Query, router, kReadOnly, Page(request, request.options.index_name), .data = true, .answer_mib = 1) \
  BOTH(Scan, router, kReadOnly, Page(request, request.options.index_name), .data = true, .answer_mib = 1) \
  BOTH(SearchVectors, router, kReadOnly, Reading().Index(request.table_name, request.index_name), .data = true, .answer_mib = 16) \
  BOTH(BatchGetItem, router, kReadOnly, Each(request.tables), .data = true, .answer_mib = 16) \
  BOTH(BatchWriteItem, router, kReadWrite, Each(request.writes), .data = true, .writes = true) \
  BOTH(TransactGetItems, router, kReadOnly, As(kGetItem).Within("TransactGetItems").Each(request.gets), .data = true, .answer_mib = 4) \
  BOTH(TransactWriteItems, router, kReadWrite, Transaction(request), .data = true, .writes = true) \
  /* PartiQL: partiql. Each statement is authorised once it is parsed. */ \
  BOTH(ExecuteStatement, router, kReadOnly, Later(), .data = true, .writes = true, .answer_mib = 1) \
  BOTH(BatchExecuteStatement, router, kReadOnly, Later(), .data = true, .writes = true, .answer_mib = 10) \
  BOTH(ExecuteTransaction, router, kReadOnly, Later(), .data = true, .writes = true, .answer_mib = 4) \
  /* Tables: ops/tables. */ \
  BOTH(CreateTable, router, kAdmin, Definition(request.table)) \
  BOTH(DescribeTable, router, kReadOnlyOrBackup, Table(request.table_name)) \
  BOTH(ListTables, v1, kReadOnlyOrBackup, AnyTable()) \
  BOTH(UpdateTable, router, kAdmin, Table(request.change.table())) \
  BOTH(DeleteTable, router, kAdmin, Table(request.table_name())) \
  BOTH(UpdateTimeToLive, v1, kAdmin, Table(request.table_name())) \
  BOTH(DescribeTimeToLive, v1, kReadOnly, Table(request.table_name())) \
  DYNAMODB(TagResource) \
  DYNAMODB(UntagResource) \
  DYNAMODB(ListTagsOfResource) \
  DYNAMODB(DescribeLimits) \
  DYNAMODB(DescribeEndpoints) \
  /* Resource policies: ops/admin. */ \
  BOTH(PutResourcePolicy, v1, kAdmin, PolicyOn(request.resource())) \
  BOTH(GetResourcePolicy, v1, kAdmin, PolicyOn(request.resource())) \
  BOTH(DeleteResourcePolicy, v1, kAdmin, PolicyOn(request.resource())) \
  /* Auto scaling and Contributor Insights: ops/tables/scaling.cc. */ \
  GRPC(UpdateAutoScaling, v1, kAdmin, Scaling(request)) \
  GRPC(ListAutoScaling, v1, kReadOnly, TableIfNamed(request.table_name())) \
  BOTH(UpdateContributorInsights, v1, kAdmin, Table(request.table_name())) \
  BOTH(DescribeContributorInsights, v1, kReadOnly, Table(request.table_name())) \
  BOTH(ListContributorInsights, v1, kReadOnly, TableIfNamed(request.table_name())) \
  DYNAMODB(RegisterScalableTarget) \
  DYNAMODB(DeregisterScalableTarget) \
  DYNAMODB(DescribeScalableTargets) \
  DYNAMODB(PutScalingPolicy) \
  DYNAMODB(DeleteScalingPolicy) \
  DYNAMODB(DescribeScalingPolicies) \
  DYNAMODB(DescribeScalingActivities) \
  DYNAMODB(TagScalableTarget) \
  DYNAMODB(UntagScalableTarget) \
  DYNAMODB(ListTagsOfScalableTarget) \
  /* Streams: ops/streams. */ \
  BOTH(ListStreams, router, kReadOnly, StreamsOf(request.table_name), .streams_api = true) \
  BOTH(DescribeStream, router, kReadOnly, Stream(request.stream), .streams_api = true) \
  BOTH(GetShardIterator, router, kReadOnly, Stream(request.stream), .data = true, .streams_api = true) \
  BOTH(GetRecords, router, kReadOnly, Later(), .data = true, .answer_mib = 1, .streams_api = true) \
  GRPC(Subscribe, router, kReadOnly, Records({request.stream().table_name(), request.stream().label()}), .data = true, .unary = false) \
  /* Triggers: ops/streams. */ \
  GRPC(CreateTrigger, v1, kReadWrite, Trigger(request.table_name(), 0, request.name())) \
  GRPC(ListTriggers, v1, kReadOnly, TableIfNamed(request.table_name())) \
  GRPC(DeleteTrigger, v1, kAdmin, Table(request.table_name())) \
  GRPC(LeaseShards, v1, kReadWrite, Trigger(request.table_name(), request.trigger_id()), .data = true) \
  GRPC(SaveCheckpoint, v1, kReadWrite, Trigger(request.table_name(), request.trigger_id()), .data = true) \
  /* Backups: ops/backups. A backup takes the rights over its table. */ \
  BOTH(CreateBackup, router, kBackup, Tables(request.table_names())) \
  BOTH(DescribeBackup, router, kReadOnlyOrBackup, Backup(request.backup_id())) \
  BOTH(ListBackups, router, kReadOnlyOrBackup, TableIfNamed(request.table_name)) \
  BOTH(DeleteBackup, router, kBackup, Backup(request.backup_id())) \
  BOTH(RestoreTableFromBackup, router, kAdmin, Table(request.target.table_name)) \
  GRPC(ReadBackup, router, kReadOnlyOrBackup, Reading().Backup(request.backup_id()), .data = true, .answer_mib = 1) \
  /* Point-in-time recovery: ops/recovery. */ \
  BOTH(UpdateContinuousBackups, v1, kAdmin, Table(request.table_name())) \
  BOTH(DescribeContinuousBackups, v1, kReadOnlyOrBackup, Table(request.table_name())) \
  BOTH(RestoreTableToPointInTime, router, kAdmin, Table(request.target.table_name)) \
  GRPC(PreviewRewind, router, kReadOnly, Reading().Table(request.table_name), .data = true) \
  GRPC(RewindTables, router, kAdmin, Rewriting().Tables(request.table_names)) \
  GRPC(ListItemVersions, router, kReadOnly, Reading().Item(request), .data = true, .answer_mib = 1) \
  GRPC(ReadTableAt, router, kReadOnlyOrBackup, Reading().Table(request.table_name()), .data = true, .answer_mib = 1) \
  /* Jobs: ops/jobs. To start one is to use the routers' credentials for S3, which can reach the \
     exports and backups of any table. */ \
  BOTH(ExportTableToPointInTime, v1, kAdmin, Reading().AllTablesAnd(request.table_name())) \
  BOTH(DescribeExport, v1, kReadOnly, Backup(request.export_id())) \
  BOTH(ListExports, v1, kReadOnly, TableIfNamed(request.table_name())) \
  BOTH(ImportTable, router, kAdmin, AllTablesAnd(request.table.name())) \
  BOTH(DescribeImport, router, kReadOnly, Backup(request.import_id())) \
  BOTH(ListImports, v1, kReadOnly, TableIfNamed(request.table_name())) \
  GRPC(PutBackupSchedule, v1, kBackup, AllTables()) \
  GRPC(ListBackupSchedules, v1, kReadOnlyOrBackup, AllTables()) \
  GRPC(DeleteBackupSchedule, v1, kBackup, AllTables()) \
  /* The cluster and its keys: ops/admin. */ \
  GRPC(DescribeCluster, v1, kReadOnly, AnyTable()) \
  GRPC(DescribeLoad, v1, kReadOnly, Reading().TableIfNamed(request.table_name())) \
  GRPC(DecommissionNode, v1, kAdmin, AllTables()) \
  GRPC(VerifyPartition, v1, kAdmin, AllTables()) \
  GRPC(SplitPartition, v1, kAdmin, AllTables()) \
  GRPC(UpdateSettings, v1, kAdmin, AllTables()) \
  GRPC(FinishUpgrade, v1, kAdmin, AllTables()) \
  GRPC(CreateKey, v1, kAdmin, AllTables()) \
  GRPC(ListKeys, v1, kAdmin, AllTables()) \
  GRPC(RevokeKey, v1, kAdmin, AllTables())
// clang-format on

// For the kinds of row that a use of the list passes over.
#define ROUNDEL_SKIP(...)

namespace roundel::router {

// What the doors and admission know of an operation before they parse a request.
struct Operation {
  std::string_view name;
  // Its name in a policy.
  std::string_view action;
  // It is made of other operations, which are then checked under its action.
  bool borrows = false;
  // Whether it is about items, and so is audited only by choice.
  bool data = false;
  // Whether a request can carry items to be written.
  bool writes = false;
  bool reads_one_item = false;
  // The most that the items of a response can take, if there can be several.
  size_t answer_mib = 0;
  // Whether AWS serves it as DynamoDB Streams.
  bool streams_api = false;
  // If not, gRPC answers with a stream, and serves it apart from the rest.
  bool unary = true;
};

// The row of the operation that takes this request.
template <typename Request>
struct Row;

template <typename Request>
using ResponseTo = Row<Request>::Response;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define ROUNDEL_DECLARE(service, Name, model, role, check, ...)                                 \
  Answer<model::Name##Response> Run(Context context, model::Name##Request request);             \
  template <>                                                                                   \
  struct Row<model::Name##Request> {                                                            \
    using Response = model::Name##Response;                                                     \
    static constexpr Operation kOperation{.name = #Name, .action = service #Name, __VA_ARGS__}; \
    static constexpr Role kRole = Role::role;                                                   \
    static absl::Status Authorize(Permission& permission,                                       \
                                  [[maybe_unused]] const model::Name##Request& request) {       \
      return permission.check;                                                                  \
    }                                                                                           \
  };
// NOLINTEND(bugprone-macro-parentheses)
#define ROUNDEL_DECLARE_AWS(...) ROUNDEL_DECLARE("dynamodb:", __VA_ARGS__)
#define ROUNDEL_DECLARE_OWN(...) ROUNDEL_DECLARE("roundel:", __VA_ARGS__)
ROUNDEL_OPERATIONS(ROUNDEL_DECLARE_AWS, ROUNDEL_DECLARE_OWN, ROUNDEL_SKIP)
#undef ROUNDEL_DECLARE_OWN
#undef ROUNDEL_DECLARE_AWS
#undef ROUNDEL_DECLARE

template <typename Request>
Permission PermissionFor(const Context& context) {
  return {context, Row<Request>::kOperation.action, Row<Request>::kRole};
}

}  // namespace roundel::router
