// PutResourcePolicy, GetResourcePolicy and DeleteResourcePolicy.
#include <string_view>
#include <utility>

#include "item/messages.h"
#include "router/dynamodb/operations.h"
#include "router/dynamodb/table_json.h"

namespace roundel::router::dynamodb {
namespace {

constexpr size_t kLongestResourceArn = 1283;
constexpr size_t kLongestRevision = 255;

void ReadPolicyResource(const Field& input, v1::PolicyResource& resource) {
  const auto arn = input["ResourceArn"].Required().Length(1, kLongestResourceArn).String();
  if (!arn) return;
  const size_t stream = arn->find(kStreamInArn, arn->find('/') + 1);
  const std::string_view name = TableNameIn(arn->substr(0, stream));
  if (!arn->starts_with("arn:") || name.find_first_of("/:") != std::string_view::npos ||
      arn->ends_with('/')) {
    input.Refuse(item::InvalidParameter(fmt::format(
        "Invalid resource arn provided, only table and stream arns are accepted: {}", *arn)));
  }
  resource.set_table_name(std::string(name));
  if (stream != std::string_view::npos) {
    resource.set_stream_label(std::string(arn->substr(stream + kStreamInArn.size())));
  }
}

void ReadPolicyChange(const Field& input, const Call& call, auto& request) {
  ReadPolicyResource(input, *request.mutable_resource());
  request.set_expected_revision_id(
      input["ExpectedRevisionId"].Length(1, kLongestRevision).OwnedString().value_or(""));
  request.set_request_id(std::string(call.request_id));
}

constexpr auto kWriteRevision = [](Writer& out, const auto& response) {
  if (!response.revision_id().empty()) out.Key("RevisionId").String(response.revision_id());
};

}  // namespace

Work PutResourcePolicy(const Field& input, Call call) {
  v1::PutResourcePolicyRequest request;
  ReadPolicyChange(input, call, request);
  request.set_policy(input["Policy"].Required().OwnedString().value_or(""));
  request.set_confirm_remove_self_resource_access(
      input["ConfirmRemoveSelfResourceAccess"].Boolean().value_or(false));
  return Execute(call, std::move(request), kWriteRevision);
}

Work GetResourcePolicy(const Field& input, Call call) {
  v1::GetResourcePolicyRequest request;
  ReadPolicyResource(input, *request.mutable_resource());
  return Execute(call, std::move(request),
                 [](Writer& out, const v1::GetResourcePolicyResponse& response) {
                   kWriteRevision(out.Key("Policy").String(response.policy()), response);
                 });
}

Work DeleteResourcePolicy(const Field& input, Call call) {
  v1::DeleteResourcePolicyRequest request;
  ReadPolicyChange(input, call, request);
  return Execute(call, std::move(request), kWriteRevision);
}

}  // namespace roundel::router::dynamodb
