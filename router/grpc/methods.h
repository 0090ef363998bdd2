// The unary methods, as the protos declare them. A unary call's messages are kept in the envelopes
// of the Pipeline stream, so that both ways in share all that follows.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "roundel/v1/roundel.pb.h"

namespace roundel::router::rpc {

inline constexpr const char* kServiceName = "roundel.v1.Roundel";
inline constexpr const char* kSubscribePath = "/roundel.v1.Roundel/Subscribe";
inline constexpr const char* kPipelinePath = "/roundel.v1.Roundel/Pipeline";

struct Method {
  google::protobuf::Message& RequestIn(v1::PipelineRequest& envelope) const;
  const google::protobuf::Message& ResponseIn(const v1::PipelineResponse& envelope) const;

  size_t index;  // In Methods().
  std::string name;
  std::string path;
  const google::protobuf::FieldDescriptor* request_field;
  const google::protobuf::FieldDescriptor* response_field;
};

const std::vector<Method>& Methods();
// Null if no unary method has this path.
const Method* MethodAt(const std::string& path);
// Null if no request that this version knows has this number in a PipelineRequest.
const Method* MethodInField(int number);

}  // namespace roundel::router::rpc
