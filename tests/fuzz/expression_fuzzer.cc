// The input is tried as each kind of expression. What parses must survive the way to a node, and be
// safe to evaluate there.
#include "base/check.h"
#include "item/codec.h"
#include "item/evaluate.h"
#include "item/expression_codec.h"
#include "item/key_condition.h"
#include "item/parser.h"
#include "item/validate.h"
#include "tests/fuzz/fuzz.h"

namespace roundel {
namespace {

using item::Binary;
using item::List;
using item::Map;
using item::Number;

// Has a value of each type, under the names that expression.dict lists.
const item::Item& Sample() {
  static const item::Item sample = {{"s", "text"},
                                    {"n", Number(7)},
                                    {"huge", *Number::Parse("9E125")},
                                    {"b", Binary{"\xff\xff"}},
                                    {"t", true},
                                    {"z", item::Null{}},
                                    {"ss", *item::StringSet::Of({"text", "other"})},
                                    {"ns", *item::NumberSet::Of({Number(7)})},
                                    {"bs", *item::BinarySet::Of({Binary{"\xff"}})},
                                    {"l", List{Number(1), List{"a"}, Map{{"s", "b"}}}},
                                    {"m", Map{{"n", Number(2)}, {"l", List{}}, {"m", Map{}}}}};
  return sample;
}

item::Placeholders SamplePlaceholders() {
  item::Placeholders::Names names;
  Map values = {{":type", "SS"}};
  for (const auto& [name, value] : Sample()) {
    names["#" + name] = name;
    values.Put(":" + name, value);
  }
  return *item::Placeholders::Create(std::move(names), std::move(values));
}

void CheckCondition(const item::Condition& condition) {
  const auto decoded = item::DecodeCondition(item::EncodeCondition(condition));
  CHECK(decoded.ok() && *decoded == condition, "encoding changed it");
  const item::Condition opposite{.op = item::Operator::kNot, .children = {condition}};
  for (const item::Item& subject : {Sample(), item::Item()}) {
    CHECK(Matches(condition, subject) != Matches(opposite, subject), "NOT does not negate it");
  }
}

void CheckUpdate(const item::Update& update) {
  const auto decoded = item::DecodeUpdate(item::EncodeUpdate(update));
  CHECK(decoded.ok() && *decoded == update, "encoding changed it");
  const absl::StatusOr<item::Item> updated = Apply(update, Sample());
  if (!updated.ok()) return;
  CHECK(item::ValidateItem(*updated).ok(), "it made an item that could not be put");
  CHECK(item::DecodeItem(item::EncodeItem(*updated)) == updated, "the item cannot be stored");
  CHECK(item::EncodeItem(*updated).size() <= (3 * item::ItemSize(*updated)) + 1024,
        "the encoding is larger than log entries allow for");
  CHECK(ItemSize(Project(UpdatedPaths(update), *updated)) <= ItemSize(*updated), "a part grew");
}

void CheckProjection(const item::Projection& projection) {
  const auto decoded = item::DecodeProjection(item::EncodeProjection(projection));
  CHECK(decoded.ok() && *decoded == projection, "encoding changed it");
  CHECK(ItemSize(Project(projection, Sample())) <= ItemSize(Sample()), "a part grew");
}

void CheckKeyCondition(const item::KeyCondition& condition) {
  for (const item::KeyAttribute& sort : {item::KeyAttribute{"n", item::Type::kNumber},
                                         item::KeyAttribute{"b", item::Type::kBinary}}) {
    const auto range = RangeOf(condition, item::KeySchema{{"s"}, sort});
    CHECK(!range.ok() || range->lower <= range->upper, "the range is reversed");
  }
}

}  // namespace

void Fuzz(std::string_view input) {
  static item::Placeholders placeholders = SamplePlaceholders();
  if (const auto tree = ParseCondition(input, placeholders); tree.ok()) CheckCondition(*tree);
  if (const auto tree = ParseUpdate(input, placeholders); tree.ok()) CheckUpdate(*tree);
  if (const auto tree = ParseProjection(input, placeholders); tree.ok()) CheckProjection(*tree);
  if (const auto tree = ParseKeyCondition(input, placeholders); tree.ok()) CheckKeyCondition(*tree);
  if (const auto values = ParseSearchCondition(input, placeholders); values.ok()) {
    CHECK(Matches(*ParseCondition(input, placeholders), *values), "its values do not meet it");
  }
}

}  // namespace roundel
