// The binary form in which a router sends parsed expressions to a node. It is never stored.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "item/expression.h"

namespace roundel::item {

// Never empty, so a message may let no bytes stand for no expression.
std::string EncodeCondition(const Condition& condition);
std::string EncodeUpdate(const Update& update);
std::string EncodeProjection(const Projection& projection);

// These fail with DataLoss unless `bytes` is exactly one tree that is safe to evaluate.
absl::StatusOr<Condition> DecodeCondition(std::string_view bytes);
absl::StatusOr<Update> DecodeUpdate(std::string_view bytes);
absl::StatusOr<Projection> DecodeProjection(std::string_view bytes);

}  // namespace roundel::item
