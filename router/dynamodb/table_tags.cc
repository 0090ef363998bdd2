// TagResource, UntagResource and ListTagsOfResource.
#include <absl/strings/str_split.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "item/messages.h"
#include "router/dynamodb/errors.h"
#include "router/dynamodb/operations.h"
#include "router/dynamodb/table_json.h"
#include "router/dynamodb/table_parameters.h"
#include "router/ops/validate.h"

namespace roundel::router::dynamodb {
namespace {

constexpr size_t kMaxArnLength = 1283;

struct TaggedTable {
  std::string arn;
  std::string name;
};

absl::Status CheckIsOfTable(std::string_view arn) {
  if (!arn.starts_with("arn:")) {
    return item::InvalidParameter(fmt::format("ARNs must start with 'arn:': {}", arn));
  }
  // arn:partition:service:region:account:resource
  const std::vector<std::string> parts = absl::StrSplit(std::string(arn), absl::MaxSplits(':', 5));
  if (parts.size() < 6 || parts[2] != "dynamodb") return AccessDenied("Access is denied");
  const std::vector<std::string> path = absl::StrSplit(parts[5], '/');
  const bool of_table = path[0] == "table";
  if (of_table && path.size() == 2) {
    if (ValidateTableName(path[1]).ok()) return absl::OkStatus();
    return Invalid("Invalid TableArn: Invalid ResourceArn provided as input {}", arn);
  }
  const std::string kind = of_table && path.size() == 4 ? path[2] : "";
  if (kind == "stream") return NotSupported("Tagging a stream");
  return item::InvalidParameter(fmt::format(
      "{}: {}",
      kind == "index"
          ? "Invalid resource arn provided, only table or stream is accepted. Provided resource arn"
          : "Provided Arn is not a DynamoDB resource arn",
      arn));
}

TaggedTable ReadResourceArn(const Field& input) {
  const std::optional<std::string_view> arn =
      input["ResourceArn"].Length(0, kMaxArnLength).String();
  if (!arn) {
    input.Refuse(Invalid("Invalid TableArn"));
    return {};
  }
  input.Refuse(CheckIsOfTable(*arn));
  return {std::string(*arn), std::string(TableNameIn(*arn))};
}

// An ARN's region and account play no part in finding its table. But if there is none, DynamoDB
// says so only to the account's owner.
absl::Status NoSuchResource(std::string_view arn) {
  if (arn.find(fmt::format(":{}:table/", kAccount)) == std::string_view::npos) {
    return AccessDenied(fmt::format("Access is denied to the account of {}", arn));
  }
  return absl::NotFoundError(
      fmt::format("Requested resource not found: ResourceArn: {} not found", arn));
}

Work OnResource(std::string arn, Work work) {
  absl::StatusOr<std::string> body = co_await work;
  if (absl::IsNotFound(body.status())) co_return NoSuchResource(arn);
  co_return std::move(body);
}

Work ChangeTags(TaggedTable table, UpdateTableRequest request, Call call) {
  request.change.set_table(std::move(table.name));
  request.request_id = call.request_id;
  return OnResource(
      std::move(table.arn),
      Execute(call, std::move(request), [](Writer& /*out*/, const TableDescription& /*table*/) {}));
}

void WriteTagList(Writer& out, const DescribeTableResponse& response) {
  out.Key("Tags").BeginArray();
  for (const wire::Tag& tag : response.table.entry.tags()) {
    out.BeginObject().Key("Key").String(tag.key()).Key("Value").String(tag.value()).EndObject();
  }
  out.EndArray();
}

}  // namespace

Work TagResource(const Field& input, Call call) {
  TaggedTable table = ReadResourceArn(input);
  UpdateTableRequest request;
  if (input["ResourceArn"]) ReadTags(input["Tags"].Required(), *request.change.mutable_add_tags());
  if (request.change.add_tags().empty()) {
    input.Refuse(Invalid("Atleast one Tag needs to be provided as Input."));
  }
  return ChangeTags(std::move(table), std::move(request), call);
}

Work UntagResource(const Field& input, Call call) {
  TaggedTable table = ReadResourceArn(input);
  UpdateTableRequest request;
  if (input["ResourceArn"]) {
    for (const Field& key : input["TagKeys"].Required().List()) {
      request.change.add_remove_tags(key.OwnedString().value_or(""));
    }
  }
  if (request.change.remove_tags().empty()) {
    input.Refuse(Invalid("Atleast one Tag Key needs to be provided as Input."));
  }
  return ChangeTags(std::move(table), std::move(request), call);
}

Work ListTagsOfResource(const Field& input, Call call) {
  TaggedTable table = ReadResourceArn(input);
  // All of a table's tags fit in one response, so no token is ever given out.
  if (const std::optional<std::string_view> token = input["NextToken"].String()) {
    input.Refuse(Invalid("Invalid NextToken: {}", item::Excerpt(*token)));
  }
  return OnResource(
      std::move(table.arn),
      Execute(call,
              DescribeTableRequest{std::move(table.name), DescribeTableRequest::Detail::kEntry},
              WriteTagList));
}

}  // namespace roundel::router::dynamodb
