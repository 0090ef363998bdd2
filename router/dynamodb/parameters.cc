#include "router/dynamodb/parameters.h"

#include <absl/container/inlined_vector.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/status.h"
#include "router/dynamodb/errors.h"

namespace roundel::router::dynamodb {
namespace {

using Parameters = absl::InlinedVector<std::string_view, 4>;

constexpr auto kItemOnFailure = std::to_array<Choice<bool>>({{"ALL_OLD", true}, {"NONE", false}});

Parameters Given(const Field& input, std::initializer_list<std::string_view> parameters) {
  Parameters given;
  for (const std::string_view parameter : parameters) {
    if (input[parameter]) given.push_back(parameter);
  }
  return given;
}

bool TakesValues(std::string_view expression) { return expression != "ProjectionExpression"; }

}  // namespace

std::string ReadSoleTable(const Field& input, Report& report, NameCheck check) {
  const Field table = input["TableName"];
  std::string name = report.ReadTable(table, check);
  if (table) input.StopIfBroken();
  return name;
}

void CheckStyle(const Field& input, std::initializer_list<std::string_view> expressions,
                std::initializer_list<std::string_view> legacy) {
  const Parameters given = Given(input, expressions);
  if (given.empty()) {
    if (input["ExpressionAttributeNames"]) {
      input.Refuse(
          Invalid("ExpressionAttributeNames can only be specified when using expressions"));
    }
  } else if (const Parameters mixed = Given(input, legacy); !mixed.empty()) {
    input.Refuse(MixedStyles(fmt::to_string(fmt::join(mixed, ", ")),
                             fmt::to_string(fmt::join(given, ", "))));
  }
  if (std::ranges::any_of(given, TakesValues) || !input["ExpressionAttributeValues"]) return;
  Parameters missing;
  std::ranges::copy_if(expressions, std::back_inserter(missing), TakesValues);
  if (missing.empty()) return;  // The operation has no such parameter.
  input.Refuse(
      Invalid("ExpressionAttributeValues can only be specified when using expressions: {} {} null",
              fmt::join(missing, " and "), missing.size() == 1 ? "is" : "are"));
}

absl::Status MixedStyles(std::string_view legacy, std::string_view expressions) {
  return Invalid(
      "Can not use both expression and non-expression parameters in the same request: "
      "Non-expression parameters: {{{}}} Expression parameters: {{{}}}",
      legacy, expressions);
}

item::Placeholders::Names ReadNames(const Field& input) {
  const Field field = input["ExpressionAttributeNames"];
  item::Placeholders::Names names;
  for (const auto& [placeholder, name] : field.Entries("java.lang.String")) {
    const std::string_view text = name.String().value_or("");
    input.CheckNameSize(text, placeholder);
    names.emplace(placeholder, text);
  }
  if (field && names.empty()) input.Refuse(Invalid("ExpressionAttributeNames must not be empty"));
  return names;
}

Substitutions ReadSubstitutions(const Field& input) {
  const Field values = input["ExpressionAttributeValues"];
  Substitutions substitutions{ReadNames(input), values.PlaceholderValues()};
  if (values && substitutions.values.empty()) {
    input.Refuse(item::Placeholders::Create(substitutions.names, {}).status());  // It comes first.
    input.Refuse(Invalid("ExpressionAttributeValues must not be empty"));
  }
  return substitutions;
}

bool WantsItemOnFailure(const Field& input) {
  return input["ReturnValuesOnConditionCheckFailure"].Enum(kItemOnFailure).value_or(false);
}

Work CountingAsConstraint(std::string_view subject, Work work) {
  absl::StatusOr<std::string> body = co_await work;
  const std::string_view message = MessageOf(body.status());
  if (message.starts_with(subject)) co_return AsBrokenConstraint(message);
  co_return body;
}

}  // namespace roundel::router::dynamodb
