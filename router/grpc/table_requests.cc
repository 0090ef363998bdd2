#include <utility>

#include "base/status.h"
#include "router/grpc/streams.h"
#include "router/grpc/tables.h"
#include "router/grpc/values.h"

namespace roundel::router::rpc {
namespace {

template <typename Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

absl::StatusOr<item::KeyAttribute> KeyAttributeOf(const v1::KeyAttribute& in) {
  switch (in.type()) {
    case v1::KEY_TYPE_STRING:
      return item::KeyAttribute{in.name(), item::Type::kString};
    case v1::KEY_TYPE_NUMBER:
      return item::KeyAttribute{in.name(), item::Type::kNumber};
    case v1::KEY_TYPE_BINARY:
      return item::KeyAttribute{in.name(), item::Type::kBinary};
    default:
      return Invalid("The key attribute '{}' needs a type: string, number or binary", in.name());
  }
}

absl::StatusOr<std::vector<item::KeyAttribute>> KeyAttributesOf(
    const Repeated<v1::KeyAttribute>& in) {
  std::vector<item::KeyAttribute> key;
  for (const v1::KeyAttribute& attribute : in) {
    ASSIGN_OR_RETURN(key.emplace_back(), KeyAttributeOf(attribute));
  }
  return key;
}

RateChange RatesOf(const Throughput& wanted) {
  if (wanted.provisioned) {
    return {.read_units = wanted.read_units, .write_units = wanted.write_units};
  }
  return {.max_read_units = wanted.read_units, .max_write_units = wanted.write_units};
}

absl::StatusOr<item::ProjectionType> ProjectionOf(v1::ProjectionType projection) {
  switch (projection) {
    case v1::PROJECTION_TYPE_ALL:
      return item::ProjectionType::kAll;
    case v1::PROJECTION_TYPE_KEYS_ONLY:
      return item::ProjectionType::kKeysOnly;
    case v1::PROJECTION_TYPE_INCLUDE:
      return item::ProjectionType::kInclude;
    default:
      return UnknownEnum("projection", projection);
  }
}

absl::StatusOr<IndexDefinition> IndexOf(const v1::Index& in) {
  IndexDefinition index{.name = in.index_name(), .global = in.kind() == v1::INDEX_KIND_GLOBAL};
  if (!index.global && in.kind() != v1::INDEX_KIND_LOCAL) {
    return Invalid("The index '{}' needs a kind: global or local", index.name);
  }
  if (in.has_throughput()) {
    if (!index.global) return Invalid("The local index '{}' takes no throughput", index.name);
    ASSIGN_OR_RETURN(index.throughput, ThroughputOf(in.throughput()));
  }
  ASSIGN_OR_RETURN(index.schema.partition, KeyAttributesOf(in.partition_key()));
  ASSIGN_OR_RETURN(index.schema.sort, KeyAttributesOf(in.sort_key()));
  ASSIGN_OR_RETURN(index.schema.projection, ProjectionOf(in.projection()));
  index.schema.non_key_attributes.assign(in.non_key_attributes().begin(),
                                         in.non_key_attributes().end());
  return index;
}

absl::StatusOr<std::vector<IndexDefinition>> IndexesOf(const Repeated<v1::Index>& in) {
  std::vector<IndexDefinition> indexes;
  for (const v1::Index& index : in) {
    ASSIGN_OR_RETURN(indexes.emplace_back(), IndexOf(index));
  }
  return indexes;
}

}  // namespace

absl::StatusOr<Throughput> ThroughputOf(const v1::Throughput& in) {
  const bool provisioned = in.billing_mode() == v1::BILLING_MODE_PROVISIONED;
  if (!provisioned && in.billing_mode() != v1::BILLING_MODE_ON_DEMAND) {
    return Invalid("A Throughput needs a billing_mode: on demand or provisioned");
  }
  return Throughput{provisioned, in.read_units(), in.write_units()};
}

absl::StatusOr<CreateTableRequest> Take(v1::CreateTableRequest& in) {
  if (!in.has_partition_key()) return Invalid("A table needs a partition_key");
  TableDefinition table{.name = in.table_name(),
                        .deletion_protection = in.deletion_protection(),
                        .tags = {in.tags().begin(), in.tags().end()},
                        .infrequent_access = in.infrequent_access()};
  ASSIGN_OR_RETURN(table.key_schema.partition, KeyAttributeOf(in.partition_key()));
  if (in.has_sort_key()) {
    ASSIGN_OR_RETURN(table.key_schema.sort, KeyAttributeOf(in.sort_key()));
  }
  if (in.has_throughput()) {
    ASSIGN_OR_RETURN(table.throughput, ThroughputOf(in.throughput()));
  }
  ASSIGN_OR_RETURN(table.indexes, IndexesOf(in.indexes()));
  ASSIGN_OR_RETURN(table.stream_view, ViewOf(in.stream_view()));
  return CreateTableRequest{.table = std::move(table), .request_id = in.request_id()};
}

absl::StatusOr<DescribeTableRequest> Take(v1::DescribeTableRequest& in) {
  return DescribeTableRequest{.table_name = in.table_name()};
}

absl::StatusOr<ListTablesRequest> Take(v1::ListTablesRequest& in) {
  ListTablesRequest request;
  request.exclusive_start_table_name = TakeText(in.mutable_exclusive_start_table_name());
  if (in.has_limit()) request.limit = in.limit();
  return request;
}

absl::StatusOr<UpdateTableRequest> Take(v1::UpdateTableRequest& in) {
  UpdateTableRequest request{
      .table_name = in.table_name(),
      .remove_indexes = {in.remove_indexes().begin(), in.remove_indexes().end()},
      .request_id = in.request_id()};
  if (in.has_throughput()) {
    ASSIGN_OR_RETURN(const Throughput wanted, ThroughputOf(in.throughput()));
    request.provisioned = wanted.provisioned;
    request.rates = RatesOf(wanted);
  }
  ASSIGN_OR_RETURN(request.add_indexes, IndexesOf(in.add_indexes()));
  for (const v1::IndexThroughput& index : in.index_throughputs()) {
    ASSIGN_OR_RETURN(const Throughput wanted, ThroughputOf(index.throughput()));
    request.index_rates.push_back({index.index_name(), RatesOf(wanted)});
  }
  if (in.has_deletion_protection()) request.deletion_protection = in.deletion_protection();
  ASSIGN_OR_RETURN(request.enable_stream, ViewOf(in.enable_stream()));
  request.disable_stream = in.disable_stream();
  return request;
}

absl::StatusOr<DeleteTableRequest> Take(v1::DeleteTableRequest& in) {
  return DeleteTableRequest{.table_name = in.table_name(), .request_id = in.request_id()};
}

}  // namespace roundel::router::rpc
