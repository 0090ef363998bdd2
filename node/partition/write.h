#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>

#include "node/partition/effect.h"

namespace roundel::node {

struct Evaluation {
  // With its charges.
  wire::Reply reply;
  // Nothing if the write fails its condition, or is only a check.
  std::optional<Effect> effect;
};

// Decides a write to the item whose row is `old_row`.
absl::StatusOr<Evaluation> EvaluateWrite(const cluster::Table& table, const wire::Write& write,
                                         const std::optional<std::string>& old_row);

}  // namespace roundel::node
