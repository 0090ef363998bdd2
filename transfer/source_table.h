// A table behind a DynamoDB endpoint, which is only read.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "item/value.h"
#include "roundel/v1/table.pb.h"
#include "transfer/dynamodb_client.h"

namespace roundel::transfer {

struct SourceDescription {
  // An on-demand table with the same key and indexes.
  v1::CreateTableRequest design;
  // AWS's figure may be hours old.
  uint64_t item_count = 0;
};

struct SourceTable {
  using ItemVisitor = std::function<absl::Status(item::Item item)>;

  absl::StatusOr<SourceDescription> Describe() const;
  // Reads every item, and calls `visit` from as many threads as there are `segments`.
  absl::Status Scan(size_t segments, const ItemVisitor& visit) const;

  DynamoDbEndpoint endpoint;
  std::string name;
  bool consistent = true;
};

}  // namespace roundel::transfer
