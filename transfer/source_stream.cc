#include "transfer/source_stream.h"

#include <algorithm>

#include "base/status.h"
#include "router/dynamodb/reader.h"
#include "router/dynamodb/writer.h"

namespace roundel::transfer {
namespace {

using router::dynamodb::Field;

constexpr size_t kMaxListedShards = 1'000'000;

std::string TextOfField(const Field& field) { return field.OwnedString().value_or(""); }

ListedShard ReadListedShard(const Field& shard) {
  const Field range = shard["SequenceNumberRange"].Required();
  return {.parent = TextOfField(shard["ParentShardId"]),
          .first_sequence = TextOfField(range["StartingSequenceNumber"].Required().Length(1)),
          .last_sequence = TextOfField(range["EndingSequenceNumber"])};
}

SourceRecord ReadSourceRecord(const Field& record) {
  // Later than any real time, and still within what a WallTime holds.
  constexpr double kMostSeconds = 8e9;
  const Field change = record["dynamodb"].Required();
  const double seconds =
      std::clamp(change["ApproximateCreationDateTime"].Double().value_or(0), 0.0, kMostSeconds);
  return {.sequence = TextOfField(change["SequenceNumber"].Required().Length(1)),
          .written = FromUnixMillis(static_cast<int64_t>(seconds * 1000)),
          .key = change["Keys"].Required().Item(),
          .removed = record["eventName"].Required().String() == "REMOVE",
          .image = change["NewImage"].Item()};
}

}  // namespace

absl::StatusOr<StreamListing> SourceStream::List() {
  StreamListing listing;
  auto& shards = listing.shards.shards;
  std::string start;
  do {
    router::dynamodb::Writer request;
    request.Key("StreamArn").String(arn_);
    if (!start.empty()) request.Key("ExclusiveStartShardId").String(start);
    ASSIGN_OR_RETURN(const std::string body, client_.Call("DynamoDBStreams_20120810.DescribeStream",
                                                          std::move(request).Finish(), {}));
    const router::dynamodb::Reader answer(body);
    const Field stream = answer.root()["StreamDescription"].Required();
    // The first page's: only if that says DISABLED can no shard be added while we list them.
    if (start.empty()) listing.status = TextOfField(stream["StreamStatus"].Required());
    for (const Field& shard : stream["Shards"].List()) {
      shards[TextOfField(shard["ShardId"].Required().Length(1))] = ReadListedShard(shard);
    }
    const std::string previous = std::exchange(start, TextOfField(stream["LastEvaluatedShardId"]));
    RETURN_IF_ERROR(client_.Check(answer));
    if ((!start.empty() && start == previous) || shards.size() > kMaxListedShards) {
      return Invalid("{} lists shards without end", client_.url());
    }
  } while (!start.empty());
  listing.shards.contiguous = client_.is_roundel();
  return listing;
}

absl::StatusOr<std::string> SourceStream::Iterator(std::string_view shard, std::string_view type,
                                                   std::string_view sequence,
                                                   const std::stop_token& stop) {
  router::dynamodb::Writer request;
  request.Key("StreamArn").String(arn_).Key("ShardId").String(shard);
  request.Key("ShardIteratorType").String(type);
  if (!sequence.empty()) request.Key("SequenceNumber").String(sequence);
  ASSIGN_OR_RETURN(const std::string body, client_.Call("DynamoDBStreams_20120810.GetShardIterator",
                                                        std::move(request).Finish(), stop));
  const router::dynamodb::Reader answer(body);
  std::string iterator = TextOfField(answer.root()["ShardIterator"].Required().Length(1));
  RETURN_IF_ERROR(client_.Check(answer));
  return iterator;
}

absl::StatusOr<SourceRecords> SourceStream::Read(std::string_view iterator,
                                                 const std::stop_token& stop) {
  router::dynamodb::Writer request;
  request.Key("ShardIterator").String(iterator);
  ASSIGN_OR_RETURN(const std::string body, client_.Call("DynamoDBStreams_20120810.GetRecords",
                                                        std::move(request).Finish(), stop));
  const router::dynamodb::Reader answer(body);
  SourceRecords page{.next_iterator = TextOfField(answer.root()["NextShardIterator"])};
  for (const Field& record : answer.root()["Records"].Required().List()) {
    page.records.push_back(ReadSourceRecord(record));
  }
  RETURN_IF_ERROR(client_.Check(answer));
  return page;
}

}  // namespace roundel::transfer
