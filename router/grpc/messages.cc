#include "router/grpc/messages.h"

#include <google/protobuf/io/coded_stream.h>

#include "base/check.h"
#include "base/status.h"
#include "item/limits.h"
#include "router/errors.h"
#include "router/grpc/failure.h"

namespace roundel::router::rpc {
namespace {

// Well above protobuf's usual 100, so that an item that is too deep is parsed, and then refused in
// DynamoDB's words and, on the Pipeline stream, under its own tag.
constexpr int kMaxMessageDepth = 400;

}  // namespace

absl::Status CheckRequestSize(size_t bytes, size_t limit) {
  if (bytes <= limit) return absl::OkStatus();
  return Invalid("The request takes {} bytes, and the limit is {}", bytes, limit);
}

absl::Status Parse(std::string_view bytes, google::protobuf::Message& message) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  input.SetRecursionLimit(kMaxMessageDepth);
  if (message.MergePartialFromCodedStream(&input) && input.ConsumedEntireMessage()) {
    return absl::OkStatus();
  }
  return Invalid(
      "The request is not a valid {}: it is malformed, has a string that is not UTF-8, or has a "
      "value nested far beyond the limit of {} levels",
      message.GetTypeName(), item::kMaxNesting);
}

net::GrpcStatus ToGrpcStatus(v1::Failure& failure) {
  FitToTrailers(failure);
  v1::RpcStatus trailer;
  trailer.set_code(failure.code());
  trailer.set_message(failure.message());
  CHECK(trailer.add_details()->PackFrom(failure.detail()), "no message reaches 2 GiB");
  return {absl::Status(static_cast<absl::StatusCode>(failure.code()), failure.message()),
          trailer.SerializeAsString(), failure.detail().retry_after_millis()};
}

net::GrpcStatus ToGrpcStatus(const absl::Status& status) {
  if (status.ok()) return {};
  v1::Failure failure;
  FillFailure(status, failure);
  return ToGrpcStatus(failure);
}

net::GrpcStatus EndingAfterRead(const net::GrpcCall& call) {
  if (call.crowded_out()) return ToGrpcStatus(RouterOverloaded());
  if (absl::IsUnavailable(call.read_status())) return ToGrpcStatus(RouterStopping());
  return {call.read_status()};
}

}  // namespace roundel::router::rpc
