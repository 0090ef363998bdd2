// The unary methods, one for each row of router/ops/operations.h that gRPC serves so. A unary
// call's messages are kept in the envelopes of the Pipeline stream, so that both ways in share all
// that follows.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "roundel/v1/roundel.pb.h"
#include "router/router.h"

namespace roundel::router::rpc {

inline constexpr const char* kServiceName = "roundel.v1.Roundel";
inline constexpr const char* kSubscribePath = "/roundel.v1.Roundel/Subscribe";
inline constexpr const char* kPipelinePath = "/roundel.v1.Roundel/Pipeline";

// What a method runs with.
struct MethodContext {
  Router& router;
  const Caller& caller;
  Admission::Ticket& ticket;
};

struct Method {
  using Message = google::protobuf::Message;

  Message& RequestIn(v1::PipelineRequest& envelope) const;
  Message& ResponseIn(v1::PipelineResponse& envelope) const;

  const Operation& operation;
  size_t index;  // In Methods().
  const google::protobuf::FieldDescriptor* request_field;
  const google::protobuf::FieldDescriptor* response_field;
  // Has the router carry out the request, whose strings are moved away.
  Task<absl::Status> (*run)(MethodContext context, Message& request, Message& response);
};

const std::vector<Method>& Methods();
// Null if no unary method has this path.
const Method* MethodAt(const std::string& path);
// Null if no request that this version knows has this number in a PipelineRequest.
const Method* MethodInField(int number);

// As Method::run, for the bytes of a BatchWriteItemRequest. They are parsed a write at a time,
// since as messages and trees they could take 400 MB.
Task<absl::Status> RunLargeBatch(MethodContext context, std::string_view request,
                                 v1::BatchWriteItemResponse& response);

}  // namespace roundel::router::rpc
