#include <algorithm>
#include <charconv>
#include <limits>
#include <utility>

#include "item/vector.h"
#include "router/dynamodb/operations.h"
#include "router/dynamodb/parameters.h"
#include "router/dynamodb/report.h"

namespace roundel::router::dynamodb {
namespace {

// What is no float becomes one that the handler refuses.
float ReadFloat(const Field& value) {
  constexpr float kInvalid = std::numeric_limits<float>::quiet_NaN();
  std::string_view text = value["N"].String().value_or("");
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  // Going through a Number takes several times as long, so that is only for what is out of range.
  float result = kInvalid;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), result);
  if (error == std::errc() && end == text.data() + text.size()) return result;
  const absl::StatusOr<item::Number> number = item::Number::Parse(value["N"].String().value_or(""));
  return number.ok() ? item::ToFloat(*number).value_or(kInvalid) : kInvalid;
}

std::vector<float> ReadSearchVector(const Field& list) {
  std::vector<float> vector;
  std::ranges::transform(list.Length(1).List(), std::back_inserter(vector), ReadFloat);
  return vector;
}

}  // namespace

Work SearchVectors(const Field& input, Call call) {
  input.RequireStrictly({{"TableName", "a string"},
                         {"IndexName", "a string"},
                         {"SearchVector", "a sequence"},
                         {"TopK", "i32"}});
  Report report;
  report.ReadCapacityOption(input);
  SearchVectorsRequest request{.table_name = input["TableName"].TableName(),
                               .index_name = input["IndexName"].IndexName().value_or(""),
                               .vector = ReadSearchVector(input["SearchVector"]),
                               .top_k = input["TopK"].Range(1).Integer().value_or(1)};
  CheckStyle(input, {"ProjectionExpression", "SearchConditionExpression"});
  request.condition_expression = input["SearchConditionExpression"].OwnedString();
  request.projection_expression = input["ProjectionExpression"].OwnedString();
  request.substitutions = ReadSubstitutions(input);

  auto encode = [report = std::move(report)](Writer& out, const SearchVectorsResponse& response) {
    out.Key("SearchResults").BeginArray();
    for (const auto& [item, score] : response.results) {
      out.BeginObject().Key("Item").Item(item).Key("Score").Double(score).EndObject();
    }
    out.EndArray();
    report.WriteSearch(out, response.request_bytes);
  };
  return Execute(call, std::move(request), std::move(encode));
}

}  // namespace roundel::router::dynamodb
