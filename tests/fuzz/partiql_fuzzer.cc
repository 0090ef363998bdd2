// The input is a statement. What compiles must survive the way to a node and be safe to evaluate
// there, and its plan must reach every item that satisfies it, once.
#include <algorithm>
#include <string>
#include <vector>

#include "base/check.h"
#include "item/evaluate.h"
#include "item/expression_codec.h"
#include "item/validate.h"
#include "router/partiql/bookmark.h"
#include "router/partiql/keys.h"
#include "router/partiql/plan.h"
#include "router/partiql/statement.h"
#include "tests/fuzz/fuzz.h"

namespace roundel {
namespace {

namespace partiql = router::partiql;

using item::List;
using item::Map;
using item::Number;

// Under the names and keys that partiql.dict lists.
item::Item Sample(int64_t partition_key, const char* sort_key) {
  return {{"pk", Number(partition_key)},
          {"sk", sort_key},
          {"n", Number(7)},
          {"t", true},
          {"ss", *item::StringSet::Of({"a", "b"})},
          {"l", List{Number(1), List{"a"}}},
          {"m", Map{{"n", Number(2)}, {"l", List{}}}}};
}

// Has as many parameters as the text has question marks, which is right unless it quotes one.
List ParametersFor(std::string_view text) {
  const List choices = {Number(1), "a", List{Number(1), Number(2)}, Sample(1, "a"),
                        item::Binary{"\xff"}};
  List parameters;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '?') parameters.push_back(choices[i % choices.size()]);
  }
  return parameters;
}

void CheckPlan(const partiql::Statement& select, const item::KeySchema& schema) {
  const absl::StatusOr<partiql::Plan> plan = partiql::PlanOf(select, schema);
  if (!plan.ok() || plan->scans) return;
  for (const int64_t partition_key : {1, 2}) {
    for (const char* sort_key : {"a", "ab", "b"}) {
      const item::Item item = Sample(partition_key, sort_key);
      const bool matches = item::Matches(*select.where, item);
      const std::string key = item::EncodeKey(schema, item);
      const auto reads = std::ranges::count_if(
          plan->ranges, [&key](const item::KeyRange& range) { return range.Contains(key); });
      CHECK(reads == (matches ? 1 : 0) || (reads == 1 && plan->filters), "the plan is wrong");
    }
  }
}

}  // namespace

void Fuzz(std::string_view input) {
  partiql::DecodeBookmark(std::string(input), 0).IgnoreError();
  const auto statement = partiql::Compile(input, ParametersFor(input));
  if (!statement.ok()) {
    CHECK(absl::IsInvalidArgument(statement.status()), "a refusal is a ValidationException");
    return;
  }
  const item::Item sample = Sample(1, "a");
  partiql::RowOf(statement->columns, item::EncodedItem(sample));
  CHECK(item::DecodeUpdate(item::EncodeUpdate(statement->update)).value() == statement->update,
        "the update changed on its way");
  if (const auto updated = item::Apply(statement->update, sample); updated.ok()) {
    CHECK(item::ValidateItem(*updated).ok(), "the update made an invalid item");
  }
  if (statement->where) {
    CHECK(
        item::DecodeCondition(item::EncodeCondition(*statement->where)).value() == statement->where,
        "the condition changed on its way");
    item::Matches(*statement->where, sample);
  }
  const item::KeySchema schema{{"pk", item::Type::kNumber}, {{"sk", item::Type::kString}}};
  partiql::TargetOf(*statement, schema).IgnoreError();
  CheckPlan(*statement, schema);
  CheckPlan(*statement, {schema.partition});
}

}  // namespace roundel
