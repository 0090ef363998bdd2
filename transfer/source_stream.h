#pragma once

#include <absl/status/statusor.h>

#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/time.h"
#include "item/value.h"
#include "transfer/dynamodb_client.h"
#include "transfer/shard_frontier.h"

namespace roundel::transfer {

struct StreamListing {
  // ENABLING, ENABLED, DISABLING or DISABLED.
  std::string status;
  ShardListing shards;
};

struct SourceRecord {
  std::string sequence;
  // By the source's clock, rounded down.
  WallTime written;
  item::Item key;
  bool removed = false;
  // Empty if the item was removed, or the stream's view lacks it.
  item::Item image;
};

struct SourceRecords {
  // There may be none, even if later pages have some.
  std::vector<SourceRecord> records;
  // Empty at the end of a closed shard.
  std::string next_iterator;
};

// Reads a stream behind an endpoint of DynamoDB Streams, over one connection. Its errors are those
// of DynamoDbClient. For one thread at a time.
class SourceStream {
 public:
  SourceStream(AwsEndpoint endpoint, std::string arn)
      : client_(std::move(endpoint)), arn_(std::move(arn)) {}

  absl::StatusOr<StreamListing> List();
  // `type` is a ShardIteratorType, and `sequence` is empty unless that needs one.
  absl::StatusOr<std::string> Iterator(std::string_view shard, std::string_view type,
                                       std::string_view sequence, const std::stop_token& stop);
  absl::StatusOr<SourceRecords> Read(std::string_view iterator, const std::stop_token& stop);

  // Whether the page that was last read, if it was empty, proves that the shard has no later ones.
  bool empty_page_is_last() const { return client_.is_roundel(); }

 private:
  DynamoDbClient client_;
  std::string arn_;
};

}  // namespace roundel::transfer
