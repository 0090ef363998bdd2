// The operations of point-in-time recovery.
#include <algorithm>
#include <string>
#include <utility>

#include "router/dynamodb/operations.h"
#include "router/dynamodb/restore_parameters.h"
#include "router/dynamodb/table_json.h"
#include "router/dynamodb/table_parameters.h"

namespace roundel::router::dynamodb {
namespace {

constexpr std::chrono::days kLongestPeriod =
    std::chrono::floor<std::chrono::days>(cluster::kLongestRecoveryPeriod);

// In whole seconds, since some SDKs cut a time down to those when they send it back.
void WriteWindow(Writer& out, const v1::RecoveryWindow& window) {
  using std::chrono::microseconds;
  using std::chrono::seconds;
  const seconds earliest = std::chrono::ceil<seconds>(microseconds(window.earliest_unix_micros()));
  const seconds latest = std::chrono::floor<seconds>(microseconds(window.latest_unix_micros()));
  out.Key("EarliestRestorableDateTime").Time(WallTime(earliest));
  out.Key("LatestRestorableDateTime").Time(WallTime(std::max(earliest, latest)));
}

constexpr auto kWriteContinuousBackups = [](Writer& out, const auto& response) {
  const std::chrono::seconds period(response.recovery_period_seconds());
  out.Key("ContinuousBackupsDescription").BeginObject();
  out.Key("ContinuousBackupsStatus").String("ENABLED");
  out.Key("PointInTimeRecoveryDescription").BeginObject();
  out.Key("PointInTimeRecoveryStatus").String(period > 0s ? "ENABLED" : "DISABLED");
  if (period > 0s) {
    out.Key("RecoveryPeriodInDays").Integer(std::chrono::ceil<std::chrono::days>(period).count());
  }
  if (response.has_window()) WriteWindow(out, response.window());
  out.EndObject().EndObject();
};

}  // namespace

Work DescribeContinuousBackups(const Field& input, Call call) {
  v1::DescribeContinuousBackupsRequest request;
  request.set_table_name(ReadTableName(input));
  return Execute(call, std::move(request), kWriteContinuousBackups);
}

Work UpdateContinuousBackups(const Field& input, Call call) {
  v1::UpdateContinuousBackupsRequest request;
  request.set_table_name(ReadTableName(input));
  request.set_request_id(std::string(call.request_id));
  if (const Field wanted = input["PointInTimeRecoverySpecification"]; wanted.Required()) {
    const bool enabled = wanted["PointInTimeRecoveryEnabled"].Required().Boolean().value_or(false);
    const auto days = wanted["RecoveryPeriodInDays"].Range(1, kLongestPeriod.count()).Integer();
    const std::chrono::days period(days.value_or(kLongestPeriod.count()));
    if (enabled) request.set_recovery_period_seconds(static_cast<uint32_t>(period / 1s));
  }
  return Execute(call, std::move(request), kWriteContinuousBackups);
}

Work RestoreTableToPointInTime(const Field& input, Call call) {
  RestoreTableToPointInTimeRequest request{.target = ReadRestoreTarget(input),
                                           .request_id = std::string(call.request_id)};
  const Field name = input["SourceTableName"];
  const Field arn = input["SourceTableArn"];
  if (static_cast<bool>(name) == static_cast<bool>(arn)) {
    input.Refuse(Invalid("Exactly one of SourceTableName and SourceTableArn must be specified"));
  } else {
    request.source_table_name = (name ? name : arn).TableName();
  }
  const std::optional<WallTime> time = ReadTime(input["RestoreDateTime"]);
  if (time) request.time = UnixMicros(*time);
  if (time.has_value() == input["UseLatestRestorableTime"].Boolean().value_or(false)) {
    input.Refuse(
        Invalid("Exactly one of RestoreDateTime and UseLatestRestorableTime must be specified"));
  }
  return Execute(call, std::move(request), WriteChangedTable);
}

}  // namespace roundel::router::dynamodb
