#include "router/grpc/methods.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>
#include <google/protobuf/descriptor.h>

#include <concepts>
#include <utility>

#include "base/check.h"
#include "base/protobuf_compat.h"
#include "base/status.h"
#include "item/validate.h"
#include "router/grpc/messages.h"
#include "router/grpc/peek.h"
#include "router/grpc/translate.h"

namespace roundel::router::rpc {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

template <typename Request, typename Out>
Task<absl::Status> Execute(MethodContext call, absl::StatusOr<Request> request, Out& out) {
  if (!request.ok()) co_return std::move(request).status();
  // The ticket's deadline overrides the timeout. Only AWS's SDKs mark a first attempt.
  auto response = co_await call.router.Execute(call.caller, *std::move(request), kDefaultTimeout,
                                               /*first_attempt=*/false, &call.ticket);
  if (!response.ok()) co_return std::move(response).status();
  if constexpr (std::same_as<ResponseTo<Request>, Out>) {
    out = *std::move(response);
  } else {
    Fill(*response, out);
  }
  co_return absl::OkStatus();
}

template <typename Request, typename In, typename Out>
Task<absl::Status> RunMethod(MethodContext call, Message& in, Message& out) {
  if constexpr (std::same_as<Request, In>) {
    return Execute<Request>(call, static_cast<In&>(in), static_cast<Out&>(out));
  } else {
    return Execute<Request>(call, Take(static_cast<In&>(in)), static_cast<Out&>(out));
  }
}

const FieldDescriptor* FieldHolding(const Descriptor& envelope, const Descriptor* type) {
  const FieldDescriptor* found = nullptr;
  for (int i = 0; i < envelope.field_count(); ++i) {
    if (envelope.field(i)->message_type() == type) found = envelope.field(i);
  }
  CHECK(found != nullptr, "the Pipeline stream carries every method");
  return found;
}

template <typename Request, typename In, typename Out>
void AddMethod(std::vector<Method>& methods) {
  if constexpr (Row<Request>::kOperation.unary) {
    methods.push_back(
        {.operation = Row<Request>::kOperation,
         .index = methods.size(),
         .request_field = FieldHolding(*v1::PipelineRequest::descriptor(), In::descriptor()),
         .response_field = FieldHolding(*v1::PipelineResponse::descriptor(), Out::descriptor()),
         .run = RunMethod<Request, In, Out>});
  }
}

std::vector<Method> ListMethods() {
  std::vector<Method> methods;
#define ROUNDEL_ADD(Name, model, ...) \
  AddMethod<model::Name##Request, v1::Name##Request, v1::Name##Response>(methods);
  ROUNDEL_OPERATIONS(ROUNDEL_ADD, ROUNDEL_ADD, ROUNDEL_SKIP)
#undef ROUNDEL_ADD
  return methods;
}

absl::StatusOr<BatchWriteItemRequest> TakeByField(std::string_view bytes) {
  BatchWriteItemRequest batch;
  while (!bytes.empty()) {
    google::protobuf::Arena arena;
    auto* const message = NewMessage<v1::BatchWriteItemRequest>(arena);
    RETURN_IF_ERROR(Parse(TakeField(bytes), *message));
    ASSIGN_OR_RETURN(BatchWriteItemRequest part, Take(*message));
    for (WriteRequest& write : part.writes) {
      if (write.kind == WriteRequest::Kind::kPut && item::ValidateItem(write.item).ok()) {
        write.encoded.emplace(std::exchange(write.item, {}));
      }
      batch.writes.push_back(std::move(write));
    }
    if (!part.request_id.empty()) batch.request_id = std::move(part.request_id);
    if (part.loading_table_id != 0) batch.loading_table_id = part.loading_table_id;
  }
  return batch;
}

}  // namespace

Message& Method::RequestIn(v1::PipelineRequest& envelope) const {
  return *v1::PipelineRequest::GetReflection()->MutableMessage(&envelope, request_field);
}

Message& Method::ResponseIn(v1::PipelineResponse& envelope) const {
  return *v1::PipelineResponse::GetReflection()->MutableMessage(&envelope, response_field);
}

const std::vector<Method>& Methods() {
  static const std::vector<Method> methods = ListMethods();
  return methods;
}

const Method* MethodAt(const std::string& path) {
  static const auto by_path = [] {
    absl::flat_hash_map<std::string, const Method*> all;
    for (const Method& method : Methods()) {
      all.emplace(fmt::format("/{}/{}", kServiceName, method.operation.name), &method);
    }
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

Task<absl::Status> RunLargeBatch(MethodContext context, std::string_view request,
                                 v1::BatchWriteItemResponse& response) {
  return Execute(context, TakeByField(request), response);
}

}  // namespace roundel::router::rpc
