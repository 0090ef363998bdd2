// Translates the messages of recovery.proto that carry keys and items.
#include <utility>

#include "base/status.h"
#include "router/grpc/translate.h"

namespace roundel::router::rpc {

absl::StatusOr<RewindTablesRequest> Take(v1::RewindTablesRequest& in) {
  RewindTablesRequest request{.table_names = {in.table_names().begin(), in.table_names().end()},
                              .time = in.time_unix_micros(),
                              .request_id = in.request_id()};
  if (in.has_partition_key()) {
    ASSIGN_OR_RETURN(request.partition_key, Take(*in.mutable_partition_key()));
  }
  return request;
}

absl::StatusOr<PreviewRewindRequest> Take(v1::PreviewRewindRequest& in) {
  PreviewRewindRequest request{
      .table_name = in.table_name(), .time = in.time_unix_micros(), .position = in.position()};
  if (in.has_partition_key()) {
    ASSIGN_OR_RETURN(request.partition_key, Take(*in.mutable_partition_key()));
  }
  return request;
}

absl::StatusOr<ListItemVersionsRequest> Take(v1::ListItemVersionsRequest& in) {
  ASSIGN_OR_RETURN(item::Item key, Take(*in.mutable_key()));
  return ListItemVersionsRequest{in.table_name(), std::move(key), in.before_unix_micros()};
}

void Fill(ListItemVersionsResponse& response, v1::ListItemVersionsResponse& out) {
  for (const ListItemVersionsResponse::Version& version : response.versions) {
    v1::ItemVersion& filled = *out.add_versions();
    if (version.item) Fill(*version.item, *filled.mutable_item());
    filled.set_since_unix_micros(version.since);
  }
  out.set_next_before_unix_micros(response.next_before);
}

void Fill(ReadTableAtResponse& response, v1::ReadTableAtResponse& out) {
  FillEach(std::move(response.items), *out.mutable_items());
  FillEach(std::move(response.deleted_keys), *out.mutable_deleted_keys());
  out.set_next_position(std::move(response.next_position));
}

}  // namespace roundel::router::rpc
