// The list of operations. Both doors, the access rules, admission and the metrics follow from it.
// CONTRIBUTING.md walks through adding one.
#pragma once

#include <cstddef>
#include <string_view>

#include "roundel/v1/access.pb.h"
#include "roundel/v1/cluster.pb.h"
#include "roundel/v1/load.pb.h"
#include "roundel/v1/stream.pb.h"
#include "roundel/v1/table.pb.h"
#include "roundel/v1/trigger.pb.h"
#include "router/caller.h"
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
//   role     The least that the caller's key must have, over
//   tables   these tables: a method of Permission, in router/caller.h.
//   ...      Any fields of Operation, below.
//
// A DYNAMODB row has only a name. It reaches the cluster through the other rows, if at all, and so
// needs what they need.
//
// clang-format off
#define ROUNDEL_OPERATIONS(BOTH, GRPC, DYNAMODB) \
  /* Items: ops/items and ops/transactions. */ \
  BOTH(PutItem, router, kReadWrite, Table(request.table_name), .writes = true) \
  BOTH(UpdateItem, router, kReadWrite, Table(request.table_name), .writes = true) \
  BOTH(DeleteItem, router, kReadWrite, Table(request.table_name)) \
  BOTH(GetItem, router, kReadOnly, Table(request.table_name), .reads_one_item = true) \
  BOTH(Query, router, kReadOnly, Table(request.table_name), .answer_mib = 1) \
  BOTH(Scan, router, kReadOnly, Table(request.table_name), .answer_mib = 1) \
  BOTH(BatchGetItem, router, kReadOnly, Tables(request.tables), .answer_mib = 16) \
  BOTH(BatchWriteItem, router, kReadWrite, Tables(request.writes), .writes = true) \
  BOTH(TransactGetItems, router, kReadOnly, Tables(request.gets), .answer_mib = 4) \
  BOTH(TransactWriteItems, router, kReadWrite, Tables(request.writes), .writes = true) \
  /* PartiQL: partiql. Each statement is authorised once it is parsed. */ \
  BOTH(ExecuteStatement, router, kReadOnly, AnyTable(), .writes = true, .answer_mib = 1) \
  BOTH(BatchExecuteStatement, router, kReadOnly, AnyTable(), .writes = true, .answer_mib = 10) \
  BOTH(ExecuteTransaction, router, kReadOnly, AnyTable(), .writes = true, .answer_mib = 4) \
  /* Tables: ops/tables. */ \
  BOTH(CreateTable, router, kAdmin, Table(request.table.name())) \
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
  /* Streams: ops/streams. */ \
  BOTH(ListStreams, router, kReadOnly, TableIfNamed(request.table_name), .streams_api = true) \
  BOTH(DescribeStream, router, kReadOnly, Table(request.stream.table_name), .streams_api = true) \
  BOTH(GetShardIterator, router, kReadOnly, Table(request.stream.table_name), .streams_api = true) \
  BOTH(GetRecords, router, kReadOnly, AnyTable(), .answer_mib = 1, .streams_api = true) \
  GRPC(Subscribe, router, kReadOnly, Table(request.stream().table_name()), .unary = false) \
  /* Triggers: ops/streams. */ \
  GRPC(CreateTrigger, v1, kReadOnly, Table(request.table_name())) \
  GRPC(ListTriggers, v1, kReadOnly, TableIfNamed(request.table_name())) \
  GRPC(DeleteTrigger, v1, kAdmin, Table(request.table_name())) \
  GRPC(LeaseShards, v1, kReadOnly, Table(request.table_name())) \
  GRPC(SaveCheckpoint, v1, kReadOnly, Table(request.table_name())) \
  /* Backups: ops/backups. A backup takes the rights over its table. */ \
  BOTH(CreateBackup, router, kBackup, Tables(request.table_names())) \
  BOTH(DescribeBackup, router, kReadOnlyOrBackup, Backup(request.backup_id())) \
  BOTH(ListBackups, router, kReadOnlyOrBackup, TableIfNamed(request.table_name)) \
  BOTH(DeleteBackup, router, kBackup, Backup(request.backup_id())) \
  BOTH(RestoreTableFromBackup, router, kAdmin, Table(request.target.table_name)) \
  GRPC(ReadBackup, router, kReadOnlyOrBackup, Backup(request.backup_id()), .answer_mib = 1) \
  /* Point-in-time recovery: ops/recovery. */ \
  BOTH(UpdateContinuousBackups, v1, kAdmin, Table(request.table_name())) \
  BOTH(DescribeContinuousBackups, v1, kReadOnlyOrBackup, Table(request.table_name())) \
  BOTH(RestoreTableToPointInTime, router, kAdmin, Table(request.target.table_name)) \
  GRPC(PreviewRewind, router, kReadOnly, Table(request.table_name)) \
  GRPC(RewindTables, router, kAdmin, Tables(request.table_names)) \
  GRPC(ListItemVersions, router, kReadOnly, Table(request.table_name), .answer_mib = 1) \
  GRPC(ReadTableAt, router, kReadOnlyOrBackup, Table(request.table_name()), .answer_mib = 1) \
  /* Jobs: ops/jobs. To start one is to use the routers' credentials for S3, which can reach the \
     exports and backups of any table. */ \
  BOTH(ExportTableToPointInTime, v1, kAdmin, AllTables()) \
  BOTH(DescribeExport, v1, kReadOnly, Table(TableOfBackup(request.export_id()))) \
  BOTH(ListExports, v1, kReadOnly, TableIfNamed(request.table_name())) \
  BOTH(ImportTable, router, kAdmin, AllTables()) \
  BOTH(DescribeImport, router, kReadOnly, Table(TableOfBackup(request.import_id()))) \
  BOTH(ListImports, v1, kReadOnly, TableIfNamed(request.table_name())) \
  GRPC(PutBackupSchedule, v1, kBackup, AllTables()) \
  GRPC(ListBackupSchedules, v1, kReadOnlyOrBackup, AllTables()) \
  GRPC(DeleteBackupSchedule, v1, kBackup, AllTables()) \
  /* The cluster and its keys: ops/admin. */ \
  GRPC(DescribeCluster, v1, kReadOnly, AnyTable()) \
  GRPC(DescribeLoad, v1, kReadOnly, TableIfNamed(request.table_name())) \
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
#define ROUNDEL_DECLARE(Name, model, role, tables, ...)                                   \
  Answer<model::Name##Response> Run(Context context, model::Name##Request request);       \
  template <>                                                                             \
  struct Row<model::Name##Request> {                                                      \
    using Response = model::Name##Response;                                               \
    static constexpr Operation kOperation{.name = #Name, __VA_ARGS__};                    \
    static absl::Status Authorize(const Caller& caller,                                   \
                                  [[maybe_unused]] const model::Name##Request& request) { \
      return Permission(caller, Role::role).tables;                                       \
    }                                                                                     \
  };
// NOLINTEND(bugprone-macro-parentheses)
ROUNDEL_OPERATIONS(ROUNDEL_DECLARE, ROUNDEL_DECLARE, ROUNDEL_SKIP)
#undef ROUNDEL_DECLARE

}  // namespace roundel::router
