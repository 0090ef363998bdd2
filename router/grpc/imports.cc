#include <utility>

#include "base/status.h"
#include "router/grpc/translate.h"

namespace roundel::router::rpc {

absl::StatusOr<ImportTableRequest> Take(v1::ImportTableRequest& in) {
  ASSIGN_OR_RETURN(CreateTableRequest create, Take(*in.mutable_table()));
  return ImportTableRequest{std::move(create.table), std::move(*in.mutable_source()),
                            in.client_token(), in.request_id()};
}

void Fill(ImportDescription& response, v1::ImportTableResponse& out) {
  *out.mutable_description() = std::move(response.job);
}

void Fill(ImportDescription& response, v1::DescribeImportResponse& out) {
  *out.mutable_description() = std::move(response.job);
}

}  // namespace roundel::router::rpc
