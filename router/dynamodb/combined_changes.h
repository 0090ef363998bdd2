#pragma once

#include <absl/status/status.h>

#include "router/dynamodb/reader.h"

namespace roundel::router::dynamodb {

// Refuses an UpdateTable whose changes AWS will not make in one request. Roundel could make them,
// but a program that came to rely on that would fail on AWS.
absl::Status CheckCombinedChanges(const Field& input);

}  // namespace roundel::router::dynamodb
