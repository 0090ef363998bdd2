// Requests from their bytes, and failures into a call's ending.
#pragma once

#include <absl/status/status.h>
#include <google/protobuf/message.h>

#include <cstddef>
#include <string_view>

#include "net/grpc/call.h"
#include "roundel/v1/error.pb.h"

namespace roundel::router::rpc {

// Up to twice this, a request is read and then refused with an ErrorDetail.
inline constexpr size_t kMaxRequestBytes = net::Deframer::kMaxMessageBytes / 2;

absl::Status CheckRequestSize(size_t bytes, size_t limit = kMaxRequestBytes);
absl::Status Parse(std::string_view bytes, google::protobuf::Message& message);

// It shortens `failure` to fit the trailers.
net::GrpcStatus ToGrpcStatus(v1::Failure& failure);
net::GrpcStatus ToGrpcStatus(const absl::Status& status);
// For a call whose read has yielded nothing.
net::GrpcStatus EndingAfterRead(const net::GrpcCall& call);

}  // namespace roundel::router::rpc
