// Translates the messages of table.proto and backup.proto, and those of recovery.proto that carry
// tables.
#include <utility>

#include "base/status.h"
#include "router/grpc/translate.h"
#include "router/ops/tables/scaling.h"
#include "router/ops/tables/table_rules.h"

namespace roundel::router::rpc {
namespace {

template <typename Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

// These enums have the same numbers in both places.
static_assert(static_cast<int>(wire::KeyAttribute::NUMBER) == v1::KEY_TYPE_NUMBER &&
              static_cast<int>(wire::KeyAttribute::BINARY) == v1::KEY_TYPE_BINARY &&
              static_cast<int>(wire::Index::INCLUDE) == v1::PROJECTION_TYPE_INCLUDE &&
              static_cast<int>(wire::Index::Vector::COSINE) == v1::VECTOR_DISTANCE_COSINE &&
              static_cast<int>(wire::Index::Vector::DOT_PRODUCT) ==
                  v1::VECTOR_DISTANCE_DOT_PRODUCT);

absl::Status TakeKeyAttribute(const v1::KeyAttribute& in, wire::KeyAttribute& out) {
  if (!v1::KeyType_IsValid(in.type()) || in.type() == v1::KEY_TYPE_UNSPECIFIED) {
    return Invalid("The key attribute '{}' needs a type: string, number or binary", in.name());
  }
  out.set_name(in.name());
  out.set_type(static_cast<wire::KeyAttribute::Type>(in.type()));
  return absl::OkStatus();
}

absl::StatusOr<wire::Throughput> TakeThroughput(const v1::Throughput& in) {
  wire::Throughput out;
  out.set_provisioned(in.billing_mode() == v1::BILLING_MODE_PROVISIONED);
  if (!out.provisioned() && in.billing_mode() != v1::BILLING_MODE_ON_DEMAND) {
    return Invalid("A Throughput needs a billing_mode: on demand or provisioned");
  }
  out.set_read_units(in.read_units());
  out.set_write_units(in.write_units());
  return out;
}

absl::Status TakeVector(const v1::VectorOptions& in, wire::Index::Vector& out) {
  if (!v1::VectorDistance_IsValid(in.distance()) ||
      in.distance() == v1::VECTOR_DISTANCE_UNSPECIFIED) {
    return Invalid("A vector index needs a distance: cosine, Euclidean or dot product");
  }
  out.set_attribute(in.attribute());
  out.set_dimensions(in.dimensions());
  out.set_distance(static_cast<wire::Index::Vector::Distance>(in.distance()));
  for (const v1::KeyAttribute& key : in.filters()) {
    RETURN_IF_ERROR(TakeKeyAttribute(key, *out.add_filters()));
  }
  return absl::OkStatus();
}

absl::Status TakeIndex(const v1::Index& in, wire::Index& out) {
  out.set_name(in.index_name());
  out.set_global(in.kind() == v1::INDEX_KIND_GLOBAL);
  if (in.kind() == v1::INDEX_KIND_VECTOR) {
    RETURN_IF_ERROR(TakeVector(in.vector(), *out.mutable_vector()));
  } else if (!out.global() && in.kind() != v1::INDEX_KIND_LOCAL) {
    return Invalid("The index '{}' needs a kind: global, local or vector", out.name());
  } else if (in.has_vector()) {
    return Invalid("The index '{}' has vector options, but is of another kind", out.name());
  }
  if (in.has_throughput()) {
    if (!out.global()) {
      return Invalid("The {} index '{}' takes no throughput", out.has_vector() ? "vector" : "local",
                     out.name());
    }
    ASSIGN_OR_RETURN(*out.mutable_throughput(), TakeThroughput(in.throughput()));
  }
  for (const v1::KeyAttribute& key : in.partition_key()) {
    RETURN_IF_ERROR(TakeKeyAttribute(key, *out.add_partition_key()));
  }
  for (const v1::KeyAttribute& key : in.sort_key()) {
    RETURN_IF_ERROR(TakeKeyAttribute(key, *out.add_sort_key()));
  }
  if (!v1::ProjectionType_IsValid(in.projection()))
    return UnknownEnum("projection", in.projection());
  out.set_projection(static_cast<wire::Index::Projection>(in.projection()));
  *out.mutable_non_key_attributes() = in.non_key_attributes();
  return absl::OkStatus();
}

absl::Status TakeIndexes(const Repeated<v1::Index>& in, Repeated<wire::Index>& out) {
  for (const v1::Index& index : in) RETURN_IF_ERROR(TakeIndex(index, *out.Add()));
  return absl::OkStatus();
}

// Takes any but STREAM_VIEW_UNSPECIFIED.
absl::StatusOr<wire::Stream::View> TakeView(v1::StreamView view) {
  if (!v1::StreamView_IsValid(view)) return UnknownEnum("stream view", view);
  return static_cast<wire::Stream::View>(view - 1);
}

// Both packages have an Encryption, with the same fields.
template <typename To>
To SameEncryption(const auto& from) {
  To to;
  to.set_required(from.required());
  to.set_kms_key(from.kms_key());
  return to;
}

// Takes either kind of restore's request.
absl::StatusOr<RestoreTarget> TakeTarget(const auto& in) {
  RestoreTarget target{in.target_table_name()};
  if (in.has_throughput()) {
    ASSIGN_OR_RETURN(target.throughput, TakeThroughput(in.throughput()));
  }
  if (in.has_encryption()) target.encryption = SameEncryption<wire::Encryption>(in.encryption());
  if (in.has_keep_indexes()) {
    const auto& names = in.keep_indexes().index_names();
    target.keep_indexes.emplace(names.begin(), names.end());
  }
  for (const v1::IndexThroughput& index : in.index_throughputs()) {
    ASSIGN_OR_RETURN(target.index_throughputs[index.index_name()],
                     TakeThroughput(index.throughput()));
  }
  return target;
}

void TakeLastSettings(const v1::UpdateTableRequest::FinishLoading& in, TableChange& change) {
  change.set_finish_loading(true);
  if (!in.time_to_live_attribute().empty()) {
    change.mutable_time_to_live()->set_enabled(true);
    change.mutable_time_to_live()->set_attribute(in.time_to_live_attribute());
  }
  if (in.has_recovery_period_seconds()) {
    change.set_recovery_period_seconds(in.recovery_period_seconds());
  }
}

void FillKeyAttribute(const wire::KeyAttribute& attribute, v1::KeyAttribute& out) {
  out.set_name(attribute.name());
  out.set_type(static_cast<v1::KeyType>(attribute.type()));
}

void FillThroughput(const wire::Throughput& throughput, v1::Throughput& out) {
  out.set_billing_mode(throughput.provisioned() ? v1::BILLING_MODE_PROVISIONED
                                                : v1::BILLING_MODE_ON_DEMAND);
  out.set_read_units(throughput.read_units());
  out.set_write_units(throughput.write_units());
}

void FillVector(const wire::Index::Vector& vector, v1::VectorOptions& out) {
  out.set_attribute(vector.attribute());
  out.set_dimensions(vector.dimensions());
  out.set_distance(static_cast<v1::VectorDistance>(vector.distance()));
  for (const auto& key : vector.filters()) FillKeyAttribute(key, *out.add_filters());
}

void FillIndex(const wire::Index& entry, const Size& size, v1::IndexDescription& out) {
  v1::Index& index = *out.mutable_index();
  index.set_index_name(entry.name());
  index.set_kind(entry.global() ? v1::INDEX_KIND_GLOBAL : v1::INDEX_KIND_LOCAL);
  for (const auto& key : entry.partition_key()) FillKeyAttribute(key, *index.add_partition_key());
  for (const auto& key : entry.sort_key()) FillKeyAttribute(key, *index.add_sort_key());
  index.set_projection(static_cast<v1::ProjectionType>(entry.projection()));
  *index.mutable_non_key_attributes() = entry.non_key_attributes();
  if (entry.global()) FillThroughput(entry.throughput(), *index.mutable_throughput());
  if (entry.has_vector()) {
    index.set_kind(v1::INDEX_KIND_VECTOR);
    FillVector(entry.vector(), *index.mutable_vector());
  }

  out.set_status(v1::INDEX_STATUS_ACTIVE);
  if (entry.state() == wire::Index::CREATING) out.set_status(v1::INDEX_STATUS_CREATING);
  if (entry.state() == wire::Index::DELETING) out.set_status(v1::INDEX_STATUS_DELETING);
  out.set_backfill_progress(size.backfilled);
  out.set_item_count(size.item_count);
  out.set_size_bytes(size.bytes);
}

void FillTable(const TableDescription& table, v1::TableDescription& out) {
  const wire::Table& entry = table.entry;
  out.set_table_name(entry.name());
  out.set_table_id(entry.id());
  out.set_status(entry.deleting() ? v1::TABLE_STATUS_DELETING : v1::TABLE_STATUS_ACTIVE);
  if (entry.restore().in_progress()) out.set_status(v1::TABLE_STATUS_CREATING);
  out.set_loader(entry.restore().loader());
  out.set_created_unix_millis(entry.created_unix_millis());
  FillKeyAttribute(entry.partition_key(), *out.mutable_partition_key());
  if (entry.has_sort_key()) FillKeyAttribute(entry.sort_key(), *out.mutable_sort_key());
  FillThroughput(entry.throughput(), *out.mutable_throughput());
  for (const wire::Index& index : entry.indexes()) {
    FillIndex(index, table.SizeOf(index), *out.add_indexes());
  }
  out.set_deletion_protection(entry.deletion_protection());
  out.set_item_count(table.SizeOf(entry).item_count);
  out.set_size_bytes(table.SizeOf(entry).bytes);
  if (const wire::Stream* stream = LatestStreamOf(entry)) {
    Fill(SummaryOf(entry, *stream), *out.mutable_latest_stream());
  }
  out.set_time_to_live_attribute(entry.ttl_attribute());
  for (const wire::Tag& tag : entry.tags()) (*out.mutable_tags())[tag.key()] = tag.value();
  out.set_infrequent_access(entry.infrequent_access());
  if (entry.encryption().required()) {
    *out.mutable_encryption() = SameEncryption<v1::Encryption>(entry.encryption());
  }
  out.set_recovery_period_seconds(entry.recovery().period_seconds());
  if (const auto window = RecoveryWindowOf(entry, table.now_unix_micros)) {
    *out.mutable_recovery_window() = *window;
    out.mutable_recovery_window()->set_size_bytes(table.SizeOf(entry.recovery()).bytes);
  }
  DescribeScaling(entry, *out.mutable_scaling_targets());
  for (const wire::Insights& insights : entry.insights()) {
    *out.add_contributor_insights() = InsightsOf(entry, insights.index_name());
  }
  if (entry.has_rewind()) {
    out.mutable_rewind()->set_time_unix_micros(entry.rewind().time());
    out.mutable_rewind()->set_one_key(!entry.rewind().key_prefix().empty());
  }
}

void FillBackup(const BackupDescription& backup, v1::BackupDescription& out) {
  out.set_backup_id(backup.id);
  out.set_backup_name(backup.name);
  out.set_status(backup.status);
  out.set_created_unix_millis(backup.created_unix_millis);
  out.set_expires_unix_millis(backup.expires_unix_millis);
  FillTable(backup.table, *out.mutable_table());
}

}  // namespace

absl::StatusOr<CreateTableRequest> Take(v1::CreateTableRequest& in) {
  if (!in.has_partition_key()) return Invalid("A table needs a partition_key");
  wire::Table table;
  table.set_name(in.table_name());
  RETURN_IF_ERROR(TakeKeyAttribute(in.partition_key(), *table.mutable_partition_key()));
  if (in.has_sort_key())
    RETURN_IF_ERROR(TakeKeyAttribute(in.sort_key(), *table.mutable_sort_key()));
  if (in.has_throughput()) {
    ASSIGN_OR_RETURN(*table.mutable_throughput(), TakeThroughput(in.throughput()));
  }
  RETURN_IF_ERROR(TakeIndexes(in.indexes(), *table.mutable_indexes()));
  if (in.stream_view() != v1::STREAM_VIEW_UNSPECIFIED) {
    ASSIGN_OR_RETURN(const wire::Stream::View view, TakeView(in.stream_view()));
    table.add_streams()->set_view(view);
  }
  table.set_deletion_protection(in.deletion_protection());
  AddTags({in.tags().begin(), in.tags().end()}, *table.mutable_tags());
  table.set_infrequent_access(in.infrequent_access());
  if (in.has_encryption()) {
    *table.mutable_encryption() = SameEncryption<wire::Encryption>(in.encryption());
  }
  if (in.has_recovery_period_seconds()) {
    table.mutable_recovery()->set_period_seconds(in.recovery_period_seconds());
  }
  if (!in.resource_policy().empty()) table.mutable_policy()->set_document(in.resource_policy());
  if (!in.loader().empty()) {
    table.mutable_restore()->set_loader(in.loader());
    table.mutable_restore()->set_in_progress(true);
  }
  return CreateTableRequest{std::move(table), in.request_id()};
}

absl::StatusOr<DescribeTableRequest> Take(v1::DescribeTableRequest& in) {
  return DescribeTableRequest{in.table_name()};
}

absl::StatusOr<UpdateTableRequest> Take(v1::UpdateTableRequest& in) {
  TableChange change;
  change.set_table(in.table_name());
  if (in.has_throughput()) {
    ASSIGN_OR_RETURN(const wire::Throughput wanted, TakeThroughput(in.throughput()));
    change.set_provisioned(wanted.provisioned());
    *change.mutable_rates() = RatesOf(wanted);
  }
  RETURN_IF_ERROR(TakeIndexes(in.add_indexes(), *change.mutable_add_indexes()));
  *change.mutable_remove_indexes() = in.remove_indexes();
  for (const v1::IndexThroughput& index : in.index_throughputs()) {
    ASSIGN_OR_RETURN(const wire::Throughput wanted, TakeThroughput(index.throughput()));
    TableChange::IndexRates& update = *change.add_index_rates();
    update.set_index(index.index_name());
    *update.mutable_rates() = RatesOf(wanted);
  }
  if (in.has_deletion_protection()) change.set_deletion_protection(in.deletion_protection());
  if (in.enable_stream() != v1::STREAM_VIEW_UNSPECIFIED) {
    ASSIGN_OR_RETURN(const wire::Stream::View view, TakeView(in.enable_stream()));
    change.set_enable_stream(view);
  }
  if (in.has_encryption()) {
    *change.mutable_encryption() = SameEncryption<wire::Encryption>(in.encryption());
  }
  change.set_disable_stream(in.disable_stream());
  change.set_loading_table(in.loading_table_id());
  if (in.has_finish_loading()) TakeLastSettings(in.finish_loading(), change);
  return UpdateTableRequest{std::move(change), in.request_id()};
}

absl::StatusOr<ListBackupsRequest> Take(v1::ListBackupsRequest& in) {
  ListBackupsRequest request{.table_name = TakeText(in.mutable_table_name()),
                             .exclusive_start_backup_id = in.exclusive_start_backup_id()};
  if (in.has_limit()) request.limit = in.limit();
  return request;
}

absl::StatusOr<RestoreTableFromBackupRequest> Take(v1::RestoreTableFromBackupRequest& in) {
  ASSIGN_OR_RETURN(RestoreTarget target, TakeTarget(in));
  return RestoreTableFromBackupRequest{in.backup_id(), std::move(target), in.request_id()};
}

absl::StatusOr<RestoreTableToPointInTimeRequest> Take(v1::RestoreTableToPointInTimeRequest& in) {
  RestoreTableToPointInTimeRequest request{.source_table_name = in.source_table_name(),
                                           .request_id = in.request_id()};
  if (in.has_time_unix_micros()) request.time = in.time_unix_micros();
  ASSIGN_OR_RETURN(request.target, TakeTarget(in));
  return request;
}

void Fill(TableDescription& response, v1::CreateTableResponse& out) {
  FillTable(response, *out.mutable_table());
}

void Fill(TableDescription& response, v1::UpdateTableResponse& out) {
  FillTable(response, *out.mutable_table());
}

void Fill(TableDescription& response, v1::DeleteTableResponse& out) {
  FillTable(response, *out.mutable_table());
}

void Fill(TableDescription& response, v1::RestoreTableFromBackupResponse& out) {
  FillTable(response, *out.mutable_table());
}

void Fill(TableDescription& response, v1::RestoreTableToPointInTimeResponse& out) {
  FillTable(response, *out.mutable_table());
}

void Fill(RewindTablesResponse& response, v1::RewindTablesResponse& out) {
  for (const TableDescription& table : response) FillTable(table, *out.add_tables());
}

void Fill(DescribeTableResponse& response, v1::DescribeTableResponse& out) {
  FillTable(response.table, *out.mutable_table());
  *out.mutable_usage() = response.usage;
  out.mutable_index_usage()->insert(response.index_usage.begin(), response.index_usage.end());
}

void Fill(CreateBackupResponse& response, v1::CreateBackupResponse& out) {
  for (const BackupDescription& backup : response) FillBackup(backup, *out.add_backups());
}

void Fill(BackupDescription& response, v1::DescribeBackupResponse& out) {
  FillBackup(response, *out.mutable_backup());
}

void Fill(BackupDescription& response, v1::DeleteBackupResponse& out) {
  FillBackup(response, *out.mutable_backup());
}

void Fill(ListBackupsResponse& response, v1::ListBackupsResponse& out) {
  for (const BackupDescription& backup : response.backups) FillBackup(backup, *out.add_backups());
  out.set_last_evaluated_backup_id(response.last_evaluated_backup_id.value_or(""));
}

void Fill(ReadBackupResponse& response, v1::ReadBackupResponse& out) {
  FillEach(std::move(response.items), *out.mutable_items());
  out.set_next_position(std::move(response.next_position));
}

}  // namespace roundel::router::rpc
