// The parameters that several operations on items share.
#pragma once

#include <absl/status/status.h>

#include <initializer_list>
#include <string>
#include <string_view>

#include "router/dynamodb/legacy.h"
#include "router/dynamodb/reader.h"
#include "router/dynamodb/report.h"
#include "router/ops/items/requests.h"

namespace roundel::router::dynamodb {

// For an operation on one table, which reports a bad name alone. Call it first.
std::string ReadSoleTable(const Field& input, Report& report,
                          NameCheck check = NameCheck::kOneFault);

// Refuses a request that mixes any of the `expressions` with any of the `legacy` parameters, or
// that has placeholders and no expression. Call it before reading any value.
void CheckStyle(const Field& input, std::initializer_list<std::string_view> expressions,
                std::initializer_list<std::string_view> legacy = {});
absl::Status MixedStyles(std::string_view legacy, std::string_view expressions);

item::Placeholders::Names ReadNames(const Field& input);
Substitutions ReadSubstitutions(const Field& input);
// ReturnValuesOnConditionCheckFailure.
bool WantsItemOnFailure(const Field& input);

// Reports a refusal that begins with the literal `subject` as a broken constraint.
Work CountingAsConstraint(std::string_view subject, Work work);

// The parameters of a GetItemRequest or a TableKeys that say what to read of an item.
template <typename Read>
void ReadProjection(const Field& input, Read& read) {
  read.consistent_read = input["ConsistentRead"].Boolean().value_or(false);
  read.trees.projection = ReadAttributesToGet(input);
  read.projection_expression = input["ProjectionExpression"].OwnedString();
  read.names = ReadNames(input);
}

}  // namespace roundel::router::dynamodb
