// Translates the messages of stream.proto.
#include <utility>

#include "router/grpc/translate.h"

namespace roundel::router::rpc {
namespace {

// Each enum of streams has the router's values, after an UNSPECIFIED one.
template <typename Api, typename Enum>
constexpr Api ToApiEnum(Enum value) {
  return static_cast<Api>(static_cast<int>(value) + 1);
}

static_assert(ToApiEnum<v1::StreamView>(wire::Stream::OLD_IMAGE) == v1::STREAM_VIEW_OLD_IMAGE);
static_assert(ToApiEnum<v1::StreamStatus>(wire::Stream::DISABLING) == v1::STREAM_STATUS_DISABLING);
static_assert(ToApiEnum<v1::StreamRecord::Event>(StreamRecord::Event::kModify) ==
              v1::StreamRecord::EVENT_MODIFY);
static_assert(ToApiEnum<v1::ShardIteratorType>(GetShardIteratorRequest::Type::kAtSequenceNumber) ==
              v1::SHARD_ITERATOR_TYPE_AT_SEQUENCE_NUMBER);

StreamName StreamNameOf(const v1::StreamName& in) { return {in.table_name(), in.label()}; }

void FillStreamName(const StreamName& name, v1::StreamName& out) {
  out.set_table_name(name.table_name);
  out.set_label(name.label);
}

}  // namespace

void Fill(const StreamSummary& stream, v1::StreamSummary& out) {
  FillStreamName(stream.name, *out.mutable_name());
  out.set_view(ToApiEnum<v1::StreamView>(stream.entry.view()));
  out.set_status(ToApiEnum<v1::StreamStatus>(stream.entry.state()));
  out.set_created_unix_millis(stream.entry.created_unix_millis());
}

absl::StatusOr<ListStreamsRequest> Take(v1::ListStreamsRequest& in) {
  ListStreamsRequest request{.table_name = TakeText(in.mutable_table_name())};
  if (in.has_exclusive_start_stream()) {
    request.exclusive_start_stream = StreamNameOf(in.exclusive_start_stream());
  }
  if (in.has_limit()) request.limit = in.limit();
  return request;
}

absl::StatusOr<DescribeStreamRequest> Take(v1::DescribeStreamRequest& in) {
  DescribeStreamRequest request{StreamNameOf(in.stream()),
                                TakeText(in.mutable_exclusive_start_shard_id())};
  request.parent_shard_id = TakeText(in.mutable_parent_shard_id());
  if (in.has_limit()) request.limit = in.limit();
  return request;
}

absl::StatusOr<GetShardIteratorRequest> Take(v1::GetShardIteratorRequest& in) {
  if (!v1::ShardIteratorType_IsValid(in.type()) ||
      in.type() == v1::SHARD_ITERATOR_TYPE_UNSPECIFIED) {
    return UnknownEnum("type", in.type());
  }
  GetShardIteratorRequest request{StreamNameOf(in.stream()), in.shard_id(),
                                  static_cast<GetShardIteratorRequest::Type>(in.type() - 1)};
  if (in.has_sequence_number()) request.sequence_number = in.sequence_number();
  return request;
}

absl::StatusOr<GetRecordsRequest> Take(v1::GetRecordsRequest& in) {
  GetRecordsRequest request{in.shard_iterator()};
  if (in.has_limit()) request.limit = in.limit();
  return request;
}

void Fill(StreamRecord record, v1::StreamRecord& out) {
  out.set_event_id(std::move(record.event_id));
  out.set_event(ToApiEnum<v1::StreamRecord::Event>(record.event));
  out.set_shard_id(std::move(record.shard_id));
  out.set_sequence_number(record.sequence_number);
  out.set_written_unix_millis(UnixMillis(record.written));
  Fill(record.key, *out.mutable_key());
  if (record.old_image) Fill(*record.old_image, *out.mutable_old_image());
  if (record.new_image) Fill(*record.new_image, *out.mutable_new_image());
  out.set_size_bytes(record.size_bytes);
  out.set_expired(record.expired);
}

void Fill(ListStreamsResponse& response, v1::ListStreamsResponse& out) {
  for (const StreamSummary& stream : response.streams) Fill(stream, *out.add_streams());
  if (response.last_evaluated_stream) {
    FillStreamName(*response.last_evaluated_stream, *out.mutable_last_evaluated_stream());
  }
}

void Fill(DescribeStreamResponse& response, v1::DescribeStreamResponse& out) {
  Fill(response.stream, *out.mutable_stream());
  for (const ShardDescription& each : response.shards) {
    v1::Shard& shard = *out.add_shards();
    shard.set_shard_id(each.shard_id);
    shard.set_parent_shard_id(each.parent_shard_id.value_or(""));
    shard.set_starting_sequence_number(each.starting_sequence_number);
    if (each.ending_sequence_number) shard.set_ending_sequence_number(*each.ending_sequence_number);
  }
  out.set_last_evaluated_shard_id(response.last_evaluated_shard_id.value_or(""));
}

void Fill(GetShardIteratorResponse& response, v1::GetShardIteratorResponse& out) {
  out.set_shard_iterator(response.shard_iterator);
}

void Fill(GetRecordsResponse& response, v1::GetRecordsResponse& out) {
  FillEach(std::move(response.records), *out.mutable_records());
  out.set_next_shard_iterator(response.next_shard_iterator.value_or(""));
}

}  // namespace roundel::router::rpc
