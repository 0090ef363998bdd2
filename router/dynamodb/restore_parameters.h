// The parameters that the operations on backups and on point-in-time recovery share.
#pragma once

#include <optional>

#include "router/dynamodb/reader.h"
#include "router/ops/backups/requests.h"

namespace roundel::router::dynamodb {

std::optional<WallTime> ReadTime(const Field& field);

// TargetTableName, and the overrides.
RestoreTarget ReadRestoreTarget(const Field& input);

}  // namespace roundel::router::dynamodb
