// The parameters that DynamoDB had before expressions, read into the same trees. Each function
// takes the structure that may hold its parameter, and gives nothing if that is absent or empty.
#pragma once

#include <optional>
#include <string_view>

#include "item/expression.h"
#include "router/dynamodb/operations.h"
#include "router/dynamodb/reader.h"

namespace roundel::router::dynamodb {

std::optional<item::Projection> ReadAttributesToGet(const Field& input);
std::optional<item::Update> ReadAttributeUpdates(const Field& input);
std::optional<item::KeyCondition> ReadKeyConditions(const Field& input);
// These two also read ConditionalOperator. `parameter` is "QueryFilter" or "ScanFilter".
std::optional<item::Condition> ReadExpected(const Field& input);
std::optional<item::Condition> ReadFilter(const Field& input, std::string_view parameter);

// The router's refusals speak of expressions. This puts them as AWS does for legacy parameters.
Work InLegacyWords(Work work);

}  // namespace roundel::router::dynamodb
