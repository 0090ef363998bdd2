#include "router/grpc/introspection.h"

#include <absl/container/flat_hash_set.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "grpc/health/v1/health.pb.h"
#include "grpc/reflection/v1/reflection.pb.h"
#include "router/errors.h"
#include "router/grpc/messages.h"
#include "router/grpc/methods.h"

namespace roundel::router::rpc {
namespace {

namespace health = grpc::health::v1;
namespace reflection = grpc::reflection::v1;
using google::protobuf::FileDescriptor;
using Question = reflection::ServerReflectionRequest;
using Reflected = reflection::ServerReflectionResponse;

constexpr size_t kMaxQuestionBytes = 4096;

// The file comes first, and then all that it imports.
absl::Status FillFiles(const FileDescriptor* asked, Reflected& out) {
  if (asked == nullptr) return absl::NotFoundError("There is no such file or symbol");
  std::vector<const FileDescriptor*> due = {asked};
  absl::flat_hash_set<const FileDescriptor*> seen = {asked};
  while (!due.empty()) {
    const FileDescriptor& file = *due.back();
    due.pop_back();
    google::protobuf::FileDescriptorProto proto;
    file.CopyTo(&proto);
    file.CopyJsonNameTo(&proto);
    out.mutable_file_descriptor_response()->add_file_descriptor_proto(proto.SerializeAsString());
    for (int i = 0; i < file.dependency_count(); ++i) {
      if (seen.insert(file.dependency(i)).second) due.push_back(file.dependency(i));
    }
  }
  return absl::OkStatus();
}

// The protos are all proto3, and so have no extensions.
absl::Status Reflect(const Question& question, Reflected& out) {
  const auto& pool = *google::protobuf::DescriptorPool::generated_pool();
  switch (question.message_request_case()) {
    case Question::kFileByFilename:
      return FillFiles(pool.FindFileByName(question.file_by_filename()), out);
    case Question::kFileContainingSymbol:
      return FillFiles(pool.FindFileContainingSymbol(question.file_containing_symbol()), out);
    case Question::kFileContainingExtension:
      return absl::NotFoundError("There is no such extension");
    case Question::kAllExtensionNumbersOfType: {
      const std::string& type = question.all_extension_numbers_of_type();
      if (!pool.FindMessageTypeByName(type)) return absl::NotFoundError("There is no such type");
      out.mutable_all_extension_numbers_response()->set_base_type_name(type);
      return absl::OkStatus();
    }
    case Question::kListServices:
      for (const char* name :
           {kServiceName, "grpc.health.v1.Health", "grpc.reflection.v1.ServerReflection",
            "grpc.reflection.v1alpha.ServerReflection"}) {
        out.mutable_list_services_response()->add_service()->set_name(name);
      }
      return absl::OkStatus();
    case Question::MESSAGE_REQUEST_NOT_SET:
      break;
  }
  return absl::UnimplementedError("This request of reflection is not supported");
}

std::string FramedReflection(const Question& question) {
  Reflected answer;
  answer.set_valid_host(question.host());
  *answer.mutable_original_request() = question;
  if (const absl::Status status = Reflect(question, answer); !status.ok()) {
    answer.mutable_error_response()->set_error_code(status.raw_code());
    answer.mutable_error_response()->set_error_message(std::string(MessageOf(status)));
  }
  return net::Framed(answer);
}

// Neither service's requests count at the Handler, so both take only small ones.
absl::Status ParseQuestion(const std::string& bytes, google::protobuf::Message& question) {
  RETURN_IF_ERROR(CheckRequestSize(bytes.size(), kMaxQuestionBytes));
  return Parse(bytes, question);
}

}  // namespace

Task<net::GrpcStatus> HealthService::Serve(net::GrpcCall& call, bool watch) {
  using Answer = health::HealthCheckResponse;
  call.LimitMessages(2 * kMaxQuestionBytes);
  const std::optional<std::string> request = co_await call.ReadRequest();
  if (!request) co_return EndingAfterRead(call);
  health::HealthCheckRequest question;
  if (absl::Status parsed = ParseQuestion(*request, question); !parsed.ok()) co_return {parsed};
  const bool known = question.service().empty() || question.service() == kServiceName;
  if (!known && !watch) co_return {absl::NotFoundError("There is no such service")};

  for (Answer answer; !call.abandoned();) {
    Answer::ServingStatus status =
        router_.healthy() && !draining_ ? Answer::SERVING : Answer::NOT_SERVING;
    if (!known) status = Answer::SERVICE_UNKNOWN;
    if (status != answer.status()) {
      answer.set_status(status);
      co_await call.Write(net::Framed(answer));
      if (!watch) break;
    } else if (draining_) {
      co_return ToGrpcStatus(RouterStopping());
    } else {
      Eventual<bool> swept;
      watches_.push_back(&swept);
      co_await swept;
    }
  }
  co_return {};
}

void HealthService::Sweep() {
  for (Eventual<bool>* watch : std::exchange(watches_, {})) watch->Set(true);
}

void HealthService::Drain() {
  draining_ = true;
  Sweep();
}

bool IsReflectionPath(std::string_view path) {
  return path == "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo" ||
         path == "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";
}

Task<net::GrpcStatus> ServeReflection(Handler& handler, net::GrpcCall& call) {
  static constexpr Operation kReflection{.name = "ServerReflectionInfo"};
  const Credentials credentials = CredentialsIn(call.authorization());
  call.LimitMessages(2 * kMaxQuestionBytes);
  // The key is checked before any wait for a question, and again before each answer.
  for (std::optional<Question> question;;) {
    const absl::StatusOr<Caller> caller =
        co_await handler.Identify(call, kReflection, credentials, kDefaultTimeout);
    if (!caller.ok()) co_return {absl::CancelledError(caller.status().message())};
    if (question) co_await call.Write(FramedReflection(*question));
    const std::optional<std::string> request = co_await call.Read();
    if (!request) co_return EndingAfterRead(call);
    const absl::Status parsed = ParseQuestion(*request, question.emplace());
    if (!parsed.ok()) co_return {parsed};
  }
}

}  // namespace roundel::router::rpc
