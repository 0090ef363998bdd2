// What GetItem and BatchGetItem share.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>

#include "item/expression.h"
#include "router/ops/call_partition.h"

namespace roundel::router {

struct ReadOptions {
  bool consistent = false;
  std::optional<item::Projection> projection;
};

absl::StatusOr<ReadOptions> PrepareRead(bool consistent,
                                        const std::optional<std::string>& projection_expression,
                                        item::Placeholders::Names names, Expressions trees = {});

// Takes an item as a node has sent it.
item::EncodedItem Projected(std::string stored, const ReadOptions& options);

// Takes an encoded key.
Answer<GetItemResponse> ReadItem(Context context, const Table& table, std::string key,
                                 const ReadOptions& options);

}  // namespace roundel::router
