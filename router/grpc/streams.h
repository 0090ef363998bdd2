// The requests and responses of stream.proto. values.h explains Take and Fill.
#pragma once

#include <absl/status/statusor.h>

#include <optional>

#include "roundel/v1/stream.pb.h"
#include "router/ops/streams/streams.h"
#include "router/ops/streams/subscription.h"
#include "router/ops/tables/time_to_live.h"

namespace roundel::router::rpc {

// Nothing for STREAM_VIEW_UNSPECIFIED.
absl::StatusOr<std::optional<StreamView>> ViewOf(v1::StreamView view);
void Fill(const StreamSummary& stream, v1::StreamSummary& out);

absl::StatusOr<ListStreamsRequest> Take(v1::ListStreamsRequest& in);
absl::StatusOr<DescribeStreamRequest> Take(v1::DescribeStreamRequest& in);
absl::StatusOr<GetShardIteratorRequest> Take(v1::GetShardIteratorRequest& in);
absl::StatusOr<GetRecordsRequest> Take(v1::GetRecordsRequest& in);
SubscribeRequest Take(v1::SubscribeRequest& in);
absl::StatusOr<UpdateTimeToLiveRequest> Take(v1::UpdateTimeToLiveRequest& in);
absl::StatusOr<DescribeTimeToLiveRequest> Take(v1::DescribeTimeToLiveRequest& in);

void Fill(StreamRecord record, v1::StreamRecord& out);
void Fill(const ListStreamsResponse& response, v1::ListStreamsResponse& out);
void Fill(const DescribeStreamResponse& response, v1::DescribeStreamResponse& out);
void Fill(const GetShardIteratorResponse& response, v1::GetShardIteratorResponse& out);
void Fill(GetRecordsResponse response, v1::GetRecordsResponse& out);
void Fill(RecordBatch batch, v1::SubscribeResponse& out);
void Fill(const TimeToLive& expiry, v1::UpdateTimeToLiveResponse& out);
void Fill(const TimeToLive& expiry, v1::DescribeTimeToLiveResponse& out);

}  // namespace roundel::router::rpc
