#include "trigger/event.h"

#include <absl/strings/ascii.h>
#include <simdjson.h>

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "base/time_text.h"
#include "router/dynamodb/stream_json.h"
#include "router/dynamodb/table_json.h"
#include "router/grpc/translate.h"

namespace roundel::trigger {
namespace {

using router::dynamodb::SequenceNumberText;
using router::dynamodb::Writer;

constexpr std::string_view kFailuresMember = "batchItemFailures";

std::string StreamArnOf(const v1::Trigger& trigger) {
  return router::dynamodb::ArnOf({trigger.stream().table_name(), trigger.stream().label()});
}

std::string IsoTime(WallTime time) {
  return TimeToText(absl::FromChrono(time), Precision::kMillis);
}

absl::StatusOr<size_t> FirstFailure(simdjson::dom::element failures, Batch batch) {
  if (failures.is_null()) return batch.size();
  simdjson::dom::array list;
  if (failures.get(list) != simdjson::SUCCESS) return Invalid("{} is not a list", kFailuresMember);
  size_t first = batch.size();
  for (const simdjson::dom::element failure : list) {
    std::string_view named;
    const bool given = failure["itemIdentifier"].get(named) == simdjson::SUCCESS;
    const auto text = [](const Record& record) { return SequenceNumberText(record.sequence); };
    const auto found = std::ranges::lower_bound(batch, std::string(named), {}, text);
    if (!given || found == batch.end() || text(*found) != named) {
      return Invalid("{} has an itemIdentifier that is no SequenceNumber of the batch",
                     kFailuresMember);
    }
    first = std::min<size_t>(first, found - batch.begin());
  }
  return first;
}

}  // namespace

absl::StatusOr<Record> RecordOf(v1::StreamRecord message, const v1::Trigger& trigger) {
  // The API's enums have the router's values, after an UNSPECIFIED one.
  router::StreamRecord record{
      .event_id = message.event_id(),
      .event = static_cast<router::StreamRecord::Event>(message.event() - 1),
      .sequence_number = message.sequence_number(),
      .written = FromUnixMillis(message.written_unix_millis()),
      .size_bytes = message.size_bytes()};
  ASSIGN_OR_RETURN(record.key, router::rpc::Take(*message.mutable_key()));
  if (message.has_old_image()) {
    ASSIGN_OR_RETURN(const item::Item image, router::rpc::Take(*message.mutable_old_image()));
    record.old_image.emplace(image);
  }
  if (message.has_new_image()) {
    ASSIGN_OR_RETURN(const item::Item image, router::rpc::Take(*message.mutable_new_image()));
    record.new_image.emplace(image);
  }
  Writer out;
  WriteRecordMembers(out, record, static_cast<wire::Stream::View>(trigger.view() - 1));
  if (message.expired()) {
    out.Key("userIdentity").BeginObject().Key("type").String("Service");
    out.Key("principalId").String("dynamodb.amazonaws.com").EndObject();
  }
  out.Key("eventSourceARN").String(StreamArnOf(trigger));
  return Record{record.sequence_number, record.written, std::move(out).Finish()};
}

std::string EventOf(Batch batch) {
  std::string event = R"({"Records":[)";
  for (const Record& record : batch) {
    event.append(&record == batch.data() ? "" : ",").append(record.json);
  }
  return event += "]}";
}

absl::StatusOr<size_t> CountHandled(std::string_view answer, Batch batch) {
  if (answer.find(kFailuresMember) == std::string_view::npos) return batch.size();
  simdjson::dom::parser parser;
  simdjson::dom::element failures;
  const auto parse = [&](std::string_view text) {
    return parser.parse(text.data(), text.size())[kFailuresMember].get(failures);
  };
  simdjson::error_code error = parse(answer);
  // It has the word only in some value, as when it repeats the event.
  if (error == simdjson::NO_SUCH_FIELD) return batch.size();
  if (error != simdjson::SUCCESS) {
    while (absl::ascii_isspace(answer.back())) answer.remove_suffix(1);
    error = parse(answer.substr(answer.rfind('\n') + 1));
  }
  if (error == simdjson::SUCCESS) return FirstFailure(failures, batch);
  return Invalid("the answer names {}, but neither it nor its last line is a JSON object with them",
                 kFailuresMember);
}

// AWS's Runtime Interface Emulator gives both of these the status 200, and no header.
absl::Status RuntimeErrorIn(std::string_view answer) {
  if (answer.starts_with("Task timed out after")) return absl::UnknownError("the task timed out");
  if (answer.find(R"("error)") == std::string_view::npos) return absl::OkStatus();
  simdjson::dom::parser parser;
  const auto report = parser.parse(answer.data(), answer.size());
  for (const char* member : {"errorMessage", "errorType"}) {
    if (std::string_view text; report[member].get(text) == simdjson::SUCCESS) {
      return absl::UnknownError(fmt::format("the function failed: {}", text));
    }
  }
  return absl::OkStatus();
}

std::string NoticeOf(Batch batch, const Abandonment& why, const v1::Trigger& trigger,
                     std::string_view shard_id, WallTime now) {
  Writer out;
  out.Key("version").String("1.0").Key("timestamp").String(IsoTime(now));
  out.Key("requestContext").BeginObject();
  out.Key("condition").String(why.too_old ? "RecordAgeExceeded" : "RetryAttemptsExhausted");
  out.Key("approximateInvokeCount").Count(why.calls).EndObject();
  if (!why.error.empty()) {
    out.Key("responseContext").BeginObject().Key("functionError").String(why.error).EndObject();
  }
  out.Key("DDBStreamBatchInfo").BeginObject().Key("shardId").String(shard_id);
  out.Key("startSequenceNumber").String(SequenceNumberText(batch.front().sequence));
  out.Key("endSequenceNumber").String(SequenceNumberText(batch.back().sequence));
  out.Key("approximateArrivalOfFirstRecord").String(IsoTime(batch.front().written));
  out.Key("approximateArrivalOfLastRecord").String(IsoTime(batch.back().written));
  out.Key("batchSize").Count(batch.size()).Key("streamArn").String(StreamArnOf(trigger));
  out.EndObject().Key("payload").String(EventOf(batch));
  return std::move(out).Finish() + '\n';
}

std::string NoticeNameOf(Batch batch, const v1::Trigger& trigger, std::string_view shard_id) {
  return fmt::format("{}/{}/{}-{}-{}.json", trigger.stream().table_name(), trigger.name(), shard_id,
                     SequenceNumberText(batch.front().sequence), batch.size());
}

}  // namespace roundel::trigger
