#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <stop_token>
#include <string>
#include <vector>

#include "item/value.h"
#include "roundel/v1/table.pb.h"
#include "transfer/dynamodb_client.h"

namespace roundel::transfer {

struct SourceOptions {
  AwsEndpoint endpoint;
  // Where DynamoDB Streams is, which on AWS is another host.
  AwsEndpoint streams_endpoint;
  std::string name;
  bool consistent = true;
};

struct SourceDescription {
  // An on-demand table with the same key and indexes.
  v1::CreateTableRequest design;
  // AWS's figure may be hours old.
  uint64_t item_count = 0;
  // Differs from that of any other table, even of one that had the same name. Empty if the source
  // gives neither an id nor a time of creation.
  std::string identity;
  // Of the latest stream, which may have been turned off. Empty if there is none.
  std::string stream_arn;
  bool stream_enabled = false;
};

struct SourcePage {
  std::vector<item::Item> items;
  // Empty on the last page.
  item::Item last_key;
};

// Reads a table behind a DynamoDB endpoint, over one connection. For one thread at a time.
class SourceTable {
 public:
  explicit SourceTable(const SourceOptions& options)
      : name_(options.name), consistent_(options.consistent), client_(options.endpoint) {}

  absl::StatusOr<SourceDescription> Describe();
  // The page of a segment that follows `start_key`, or its first if that is empty.
  absl::StatusOr<SourcePage> Scan(size_t segment, size_t segments, const item::Item& start_key,
                                  const std::stop_token& stop);
  // Those of the items that exist, in any order. Takes up to 100 distinct keys.
  absl::StatusOr<std::vector<item::Item>> Get(std::vector<item::Item> keys,
                                              const std::stop_token& stop);

 private:
  std::string name_;
  bool consistent_;
  DynamoDbClient client_;
};

}  // namespace roundel::transfer
