#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>

#include "node/store/batch.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// Decides a put, update or delete of the item at `key`, whose row is `old_row`. Adds what changes
// to `changes`, and gives the answer with its charge. A write that fails changes nothing.
absl::StatusOr<wire::Reply> EvaluateWrite(const wire::Write& write, const std::string& key,
                                          const std::optional<std::string>& old_row,
                                          uint64_t version, store::Batch& changes);

}  // namespace roundel::node
