#include "router/grpc/methods.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>
#include <google/protobuf/descriptor.h>

#include "base/check.h"

namespace roundel::router::rpc {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

const FieldDescriptor* FieldHolding(const Descriptor& envelope, const Descriptor* type) {
  const FieldDescriptor* found = nullptr;
  for (int i = 0; i < envelope.field_count(); ++i) {
    if (envelope.field(i)->message_type() == type) found = envelope.field(i);
  }
  CHECK(found != nullptr, "the Pipeline stream carries every method");
  return found;
}

std::vector<Method> ListMethods() {
  const Descriptor& requests = *v1::PipelineRequest::descriptor();
  const Descriptor& responses = *v1::PipelineResponse::descriptor();
  const google::protobuf::ServiceDescriptor& service = *requests.file()->service(0);
  std::vector<Method> methods;
  for (int i = 0; i < service.method_count(); ++i) {
    const google::protobuf::MethodDescriptor& method = *service.method(i);
    if (method.server_streaming()) continue;
    methods.push_back({.index = methods.size(),
                       .name = std::string(method.name()),
                       .path = fmt::format("/{}/{}", kServiceName, method.name()),
                       .request_field = FieldHolding(requests, method.input_type()),
                       .response_field = FieldHolding(responses, method.output_type())});
  }
  return methods;
}

}  // namespace

google::protobuf::Message& Method::RequestIn(v1::PipelineRequest& envelope) const {
  return *v1::PipelineRequest::GetReflection()->MutableMessage(&envelope, request_field);
}

const google::protobuf::Message& Method::ResponseIn(const v1::PipelineResponse& envelope) const {
  return v1::PipelineResponse::GetReflection()->GetMessage(envelope, response_field);
}

const std::vector<Method>& Methods() {
  static const std::vector<Method> methods = ListMethods();
  return methods;
}

const Method* MethodAt(const std::string& path) {
  static const auto by_path = [] {
    absl::flat_hash_map<std::string, const Method*> all;
    for (const Method& method : Methods()) all.emplace(method.path, &method);
    return all;
  }();
  const auto found = by_path.find(path);
  return found == by_path.end() ? nullptr : found->second;
}

const Method* MethodInField(int number) {
  for (const Method& method : Methods()) {
    if (method.request_field->number() == number) return &method;
  }
  return nullptr;
}

}  // namespace roundel::router::rpc
