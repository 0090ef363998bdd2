#include <string>
#include <utility>

#include "router/dynamodb/table_operations.h"
#include "router/dynamodb/table_parameters.h"
#include "router/ops/tables/time_to_live.h"

namespace roundel::router::dynamodb {
namespace {

void WriteTimeToLiveSpecification(Writer& out, const TimeToLive& expiry) {
  out.Key("TimeToLiveSpecification").BeginObject().Key("Enabled").Boolean(expiry.enabled);
  out.Key("AttributeName").String(expiry.attribute_name).EndObject();
}

void WriteTimeToLiveDescription(Writer& out, const TimeToLive& expiry) {
  out.Key("TimeToLiveDescription").BeginObject();
  out.Key("TimeToLiveStatus").String(expiry.enabled ? "ENABLED" : "DISABLED");
  if (expiry.enabled) out.Key("AttributeName").String(expiry.attribute_name);
  out.EndObject();
}

}  // namespace

Work UpdateTimeToLive(const Field& input, Call call) {
  UpdateTimeToLiveRequest request{.table_name = SubjectTable(input),
                                  .request_id = std::string(call.request_id)};
  if (input["TableName"]) {
    const Field wanted = input["TimeToLiveSpecification"].Required();
    const Field name = wanted["AttributeName"].Required().Length(1, kMaxTimeToLiveAttributeLength);
    request.time_to_live = {wanted["Enabled"].Required().Boolean().value_or(false),
                            name.OwnedString().value_or("")};
  }
  return Execute(call, std::move(request), WriteTimeToLiveSpecification);
}

Work DescribeTimeToLive(const Field& input, Call call) {
  return Execute(call, DescribeTimeToLiveRequest{SubjectTable(input)}, WriteTimeToLiveDescription);
}

}  // namespace roundel::router::dynamodb
