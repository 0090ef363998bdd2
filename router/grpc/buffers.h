// Messages, to and from gRPC's buffers.
#pragma once

#include <absl/status/status.h>
#include <google/protobuf/message.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include <cstddef>

#include "roundel/v1/error.pb.h"

namespace roundel::router::rpc {

inline constexpr size_t kMaxRequestBytes = size_t{16} << 20;

absl::Status CheckRequestSize(size_t bytes);
// Empties `buffer`.
absl::Status Parse(grpc::ByteBuffer& buffer, google::protobuf::Message& message);
grpc::ByteBuffer Serialize(const google::protobuf::Message& message);

// What a call ends with. It shortens `failure` to fit the trailers.
grpc::Status ToGrpcStatus(v1::Failure& failure);
grpc::Status ToGrpcStatus(const absl::Status& status);

}  // namespace roundel::router::rpc
