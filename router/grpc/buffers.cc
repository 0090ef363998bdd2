#include "router/grpc/buffers.h"

#include <google/protobuf/io/coded_stream.h>

#include "base/status.h"
#include "item/limits.h"
#include "router/grpc/failure.h"

namespace roundel::router::rpc {
namespace {

// Well above protobuf's usual 100, so that an item that is too deep is parsed, and then refused in
// DynamoDB's words and, on the Pipeline stream, under its own tag.
constexpr int kMaxMessageDepth = 400;

}  // namespace

absl::Status CheckRequestSize(size_t bytes) {
  if (bytes <= kMaxRequestBytes) return absl::OkStatus();
  return Invalid("The request takes {} bytes, and the limit is {}", bytes, kMaxRequestBytes);
}

absl::Status Parse(grpc::ByteBuffer& buffer, google::protobuf::Message& message) {
  grpc::Slice slice;
  const bool whole = buffer.TrySingleSlice(&slice).ok() || buffer.DumpToSingleSlice(&slice).ok();
  buffer.Clear();
  google::protobuf::io::CodedInputStream input(slice.begin(), static_cast<int>(slice.size()));
  input.SetRecursionLimit(kMaxMessageDepth);
  if (whole && message.MergePartialFromCodedStream(&input) && input.ConsumedEntireMessage()) {
    return absl::OkStatus();
  }
  return Invalid(
      "The request is not a valid {}: it is malformed, has a string that is not UTF-8, or has a "
      "value nested far beyond the limit of {} levels",
      message.GetTypeName(), item::kMaxNesting);
}

grpc::ByteBuffer Serialize(const google::protobuf::Message& message) {
  grpc_slice bytes = grpc_slice_malloc(message.ByteSizeLong());
  message.SerializeWithCachedSizesToArray(GRPC_SLICE_START_PTR(bytes));
  const grpc::Slice slice(bytes, grpc::Slice::STEAL_REF);
  return {&slice, 1};
}

grpc::Status ToGrpcStatus(v1::Failure& failure) {
  FitToTrailers(failure);
  v1::RpcStatus trailer;
  trailer.set_code(failure.code());
  trailer.set_message(failure.message());
  trailer.add_details()->PackFrom(failure.detail());
  return {static_cast<grpc::StatusCode>(failure.code()), failure.message(),
          trailer.SerializeAsString()};
}

grpc::Status ToGrpcStatus(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  v1::Failure failure;
  FillFailure(status, failure);
  return ToGrpcStatus(failure);
}

}  // namespace roundel::router::rpc
