// The operations of DynamoDB Streams.
#include <array>
#include <charconv>
#include <utility>

#include "item/messages.h"
#include "router/dynamodb/operations.h"
#include "router/dynamodb/stream_json.h"
#include "router/dynamodb/table_json.h"

namespace roundel::router::dynamodb {
namespace {

constexpr size_t kSequenceDigits = 21;
// By StreamRecord::Event.
constexpr auto kEventNames = std::to_array<std::string_view>({"INSERT", "MODIFY", "REMOVE"});

std::optional<StreamName> ReadStreamArn(const Field& field) {
  const std::optional<std::string_view> arn = field.Length(37, 1024).String();
  if (!arn) return std::nullopt;
  constexpr std::string_view kTableInArn = ":table/";
  const size_t table = arn->find(kTableInArn);
  if (arn->starts_with("arn:") && table != std::string_view::npos) {
    const std::string_view path = arn->substr(table + kTableInArn.size());
    const size_t end = path.find(kStreamInArn);
    const std::string_view label =
        end != std::string_view::npos ? path.substr(end + kStreamInArn.size()) : "";
    if (!label.empty() && label.find('/') == std::string_view::npos) {
      return StreamName{std::string(path.substr(0, end)), std::string(label)};
    }
  }
  field.Refuse(Invalid("Invalid StreamArn"));
  return std::nullopt;
}

std::optional<uint64_t> ReadSequenceNumber(const Field& field) {
  const std::optional<std::string_view> text = field.Length(kSequenceDigits, 40).String();
  if (!text) return std::nullopt;
  uint64_t sequence = 0;
  if (!text->empty()) std::from_chars(text->data() + 1, text->data() + text->size(), sequence);
  if (SequenceNumberText(sequence) != *text) {
    field.Refuse(Invalid("Invalid SequenceNumber for the shard"));
  }
  return sequence;
}

std::optional<std::string> ReadShardId(const Field& field) {
  return field.Length(28, 65).OwnedString();
}

void WriteStreamName(Writer& out, const StreamName& name) {
  out.Key("StreamArn").String(ArnOf(name));
  out.Key("StreamLabel").String(name.label).Key("TableName").String(name.table_name);
}

void WriteStreamList(Writer& out, const ListStreamsResponse& response) {
  out.Key("Streams").BeginArray();
  for (const StreamSummary& stream : response.streams) {
    WriteStreamName(out.BeginObject(), stream.name);
    out.EndObject();
  }
  out.EndArray();
  if (response.last_evaluated_stream) {
    out.Key("LastEvaluatedStreamArn").String(ArnOf(*response.last_evaluated_stream));
  }
}

void WriteShard(Writer& out, const ShardDescription& shard) {
  out.BeginObject().Key("ShardId").String(shard.shard_id).Key("SequenceNumberRange").BeginObject();
  out.Key("StartingSequenceNumber").String(SequenceNumberText(shard.starting_sequence_number));
  if (shard.ending_sequence_number) {
    out.Key("EndingSequenceNumber").String(SequenceNumberText(*shard.ending_sequence_number));
  }
  out.EndObject();
  if (shard.parent_shard_id) out.Key("ParentShardId").String(*shard.parent_shard_id);
  out.EndObject();
}

void WriteStreamDescription(Writer& out, const DescribeStreamResponse& response) {
  const StreamSummary& stream = response.stream;
  WriteStreamName(out.Key("StreamDescription").BeginObject(), stream.name);
  out.Key("StreamStatus").String(wire::Stream::State_Name(stream.entry.state()));
  out.Key("StreamViewType").String(wire::Stream::View_Name(stream.entry.view()));
  out.Key("CreationRequestDateTime").Time(stream.entry.created_unix_millis());
  WriteTableKey(out, response.table);
  out.Key("Shards").BeginArray();
  for (const ShardDescription& shard : response.shards) WriteShard(out, shard);
  out.EndArray();
  if (response.last_evaluated_shard_id) {
    out.Key("LastEvaluatedShardId").String(*response.last_evaluated_shard_id);
  }
  out.EndObject();
}

void WriteRecord(Writer& out, const StreamRecord& record, wire::Stream::View view) {
  WriteRecordMembers(out.BeginObject(), record, view);
  if (record.expired) {
    out.Key("userIdentity").BeginObject().Key("Type").String("Service");
    out.Key("PrincipalId").String("dynamodb.amazonaws.com").EndObject();
  }
  out.EndObject();
}

void WriteRecords(Writer& out, const GetRecordsResponse& response) {
  out.Key("Records").BeginArray();
  for (const StreamRecord& record : response.records) WriteRecord(out, record, response.view);
  out.EndArray();
  if (response.next_shard_iterator) {
    out.Key("NextShardIterator").String(*response.next_shard_iterator);
  }
}

// The router names a missing stream by its table and label, and AWS by its ARN.
Work AboutStream(std::string arn, Work work) {
  constexpr std::string_view kNoStream = "Requested resource not found: Stream:";
  absl::StatusOr<std::string> body = co_await work;
  if (!MessageOf(body.status()).starts_with(kNoStream)) co_return body;
  co_return absl::NotFoundError(fmt::format("{} {} not found", kNoStream, arn));
}

// To AWS, a table that does not exist is one without streams.
Work ListStreamsOfAnyName(Call call, ListStreamsRequest request) {
  absl::StatusOr<ListStreamsResponse> response = co_await call.Send(std::move(request));
  if (absl::IsNotFound(response.status())) response = ListStreamsResponse();
  CO_RETURN_IF_ERROR(response.status());
  Writer out;
  WriteStreamList(out, *response);
  co_return std::move(out).Finish();
}

}  // namespace

// The first digit is not zero, so that they sort alike as text and as numbers.
std::string SequenceNumberText(uint64_t sequence) {
  return fmt::format("1{:0{}}", sequence, kSequenceDigits - 1);
}

void WriteRecordMembers(Writer& out, const StreamRecord& record, wire::Stream::View view) {
  out.Key("eventID").String(record.event_id);
  out.Key("eventName").String(kEventNames[static_cast<size_t>(record.event)]);
  out.Key("eventVersion").String("1.1").Key("eventSource").String("aws:dynamodb");
  out.Key("awsRegion").String(kRegion);
  out.Key("dynamodb").BeginObject();
  out.Key("ApproximateCreationDateTime").Integer(record.written.time_since_epoch() / 1s);
  out.Key("Keys").Item(record.key);
  if (record.new_image) out.Key("NewImage").Item(*record.new_image);
  if (record.old_image) out.Key("OldImage").Item(*record.old_image);
  out.Key("SequenceNumber").String(SequenceNumberText(record.sequence_number));
  out.Key("SizeBytes").Count(record.size_bytes);
  out.Key("StreamViewType").String(wire::Stream::View_Name(view)).EndObject();
}

Work ListStreams(const Field& input, Call call) {
  input.UseWording(Wording::kStreams);
  ListStreamsRequest request;
  if (const Field table = input["TableName"]) request.table_name = table.TableName();
  request.limit = input["Limit"].Range(1, kMaxStreamsListed).Integer();
  request.exclusive_start_stream = ReadStreamArn(input["ExclusiveStartStreamArn"]);
  return ListStreamsOfAnyName(call, std::move(request));
}

Work DescribeStream(const Field& input, Call call) {
  static constexpr auto kFilters = std::to_array<std::string_view>({"CHILD_SHARDS"});
  input.UseWording(Wording::kStreams);
  DescribeStreamRequest request;
  request.stream = ReadStreamArn(input["StreamArn"].Required()).value_or(StreamName{});
  request.limit = input["Limit"].Range(1, kMaxShardsListed).Integer();
  request.exclusive_start_shard_id = ReadShardId(input["ExclusiveStartShardId"]);
  if (const Field filter = input["ShardFilter"]; filter["Type"].Required().OneOf(kFilters)) {
    request.parent_shard_id = ReadShardId(filter["ShardId"].Required());
  }
  return AboutStream(input["StreamArn"].OwnedString().value_or(""),
                     Execute(call, std::move(request), WriteStreamDescription));
}

Work GetShardIterator(const Field& input, Call call) {
  using Type = GetShardIteratorRequest::Type;
  static constexpr auto kTypes =
      std::to_array<Choice<Type>>({{"AFTER_SEQUENCE_NUMBER", Type::kAfterSequenceNumber},
                                   {"LATEST", Type::kLatest},
                                   {"AT_SEQUENCE_NUMBER", Type::kAtSequenceNumber},
                                   {"TRIM_HORIZON", Type::kTrimHorizon}});
  input.UseWording(Wording::kStreams);
  GetShardIteratorRequest request;
  request.stream = ReadStreamArn(input["StreamArn"].Required()).value_or(StreamName{});
  request.shard_id = ReadShardId(input["ShardId"].Required()).value_or("");
  request.type = input["ShardIteratorType"].Required().Enum(kTypes).value_or(Type::kLatest);
  request.sequence_number = ReadSequenceNumber(input["SequenceNumber"]);
  if (!request.sequence_number &&
      (request.type == Type::kAtSequenceNumber || request.type == Type::kAfterSequenceNumber)) {
    input.Refuse(item::InvalidParameter("SequenceNumber cannot be null"));
  }
  const auto encode = [](Writer& out, const GetShardIteratorResponse& response) {
    out.Key("ShardIterator").String(response.shard_iterator);
  };
  return AboutStream(input["StreamArn"].OwnedString().value_or(""),
                     Execute(call, std::move(request), encode));
}

Work GetRecords(const Field& input, Call call) {
  input.UseWording(Wording::kStreams);
  GetRecordsRequest request;
  request.shard_iterator =
      input["ShardIterator"].Required().Length(1, 2048).OwnedString().value_or("");
  request.limit = input["Limit"].Range(1, kMaxRecordsRead).Integer();
  return Execute(call, std::move(request), WriteRecords);
}

}  // namespace roundel::router::dynamodb
