#include <algorithm>
#include <map>
#include <optional>

#include "item/codec.h"
#include "item/evaluate.h"
#include "item/expression_codec.h"
#include "item/parser.h"
#include "item/paths.h"
#include "item/resolver.h"
#include "tests/item/testing.h"

namespace roundel::item {
namespace {

using namespace std::string_literals;

// Writes trees as text, with only the parentheses that precedence needs.
class Printer {
 public:
  Placeholders placeholders() const { return Placeholders::Create({{"#a", "a"}}, values_).value(); }

  static std::string Print(const Path& path) {
    std::string text = path.attribute == "a" ? "#a" : path.attribute;
    for (const PathStep& step : path.steps) {
      const auto* name = std::get_if<std::string>(&step);
      text += name != nullptr ? "." + *name : fmt::format("[{}]", std::get<uint32_t>(step));
    }
    return text;
  }

  std::string Print(const Operand& operand) {
    if (const auto* path = std::get_if<Path>(&operand)) return Print(*path);
    if (const auto* value = std::get_if<Value>(&operand)) {
      std::string placeholder = fmt::format(":v{}", values_.size());
      values_.Put(placeholder, *value);
      return placeholder;
    }
    const auto& [function, arguments] = std::get<Call>(operand);
    if (function == Function::kPlus) return Join(arguments, " + ");
    if (function == Function::kMinus) return Join(arguments, " - ");
    const std::vector<std::string> names = {"size", "if_not_exists", "list_append"};
    return names[static_cast<size_t>(function)] + "(" + Join(arguments, ", ") + ")";
  }

  std::string Print(const Condition& condition) {
    const auto& [op, operands, children] = condition;
    const std::string word(SpellingOf(op));
    if (op >= Operator::kNot) {
      std::string text;
      for (const Condition& child : children) {
        if (op == Operator::kNot || !text.empty()) text += " " + word + " ";
        const bool binds_looser = child.op >= std::max(op, Operator::kAnd);
        text += binds_looser ? "(" + Print(child) + ")" : Print(child);
      }
      return text;
    }
    if (op >= Operator::kExists) return word + "(" + Join(operands, ", ") + ")";
    const std::string rest =
        Join({operands.begin() + 1, operands.end()}, op == Operator::kIn ? "," : " AND ");
    return Print(operands[0]) + " " + word + " " + (op == Operator::kIn ? "(" + rest + ")" : rest);
  }

  // The actions must be sorted by verb.
  std::string Print(const Update& update) {
    const std::vector<std::string> verbs = {" SET ", " REMOVE ", " ADD ", " DELETE "};
    std::string text;
    std::optional<Verb> previous;
    for (const auto& [verb, path, operand] : update.actions) {
      text += std::exchange(previous, verb) == verb ? ", " : verbs[static_cast<size_t>(verb)];
      text += Print(path);
      if (verb != Verb::kRemove) text += (verb == Verb::kSet ? " = " : " ") + Print(operand);
    }
    return text;
  }

 private:
  std::string Join(const std::vector<Operand>& operands, const std::string& separator) {
    std::string text;
    for (const Operand& operand : operands)
      text += (text.empty() ? "" : separator) + Print(operand);
    return text;
  }

  Map values_;
};

// The model sees an item as a table of every value in it, by the text of its path.
using Flat = std::map<std::string, Value>;

void FlattenInto(Flat& flat, const std::string& path, const Value& value) {
  flat[path] = value;
  if (const auto* map = value.As<Map>()) {
    for (const auto& [name, entry] : *map)
      FlattenInto(flat, fmt::format("{}.{}", path, name), entry);
  } else if (const auto* list = value.As<List>()) {
    for (size_t i = 0; i < list->size(); ++i) {
      FlattenInto(flat, fmt::format("{}[{}]", path, i), (*list)[i]);
    }
  }
}

Flat Flatten(const Item& item) {
  Flat flat;
  for (const auto& [name, value] : item) FlattenInto(flat, Printer::Print(Path{name}), value);
  return flat;
}

std::optional<Value> ModelValue(const Operand& operand, const Flat& flat) {
  if (const auto* value = std::get_if<Value>(&operand)) return *value;
  const auto found = flat.find(Printer::Print(std::get<Path>(operand)));
  return found != flat.end() ? std::optional(found->second) : std::nullopt;
}

// Knows the connectives, the comparisons and existence.
bool ModelMatches(const Condition& condition, const Flat& flat) {
  size_t held = 0;
  for (const Condition& child : condition.children) held += ModelMatches(child, flat) ? 1 : 0;
  std::vector<std::optional<Value>> v;
  v.reserve(condition.operands.size());
  for (const Operand& operand : condition.operands) v.push_back(ModelValue(operand, flat));
  const auto equal = [&](size_t i) { return v[0] && v[0] == v[i]; };
  const auto at_most = [&](size_t i, size_t j) {
    return v[i] && v[j] && std::is_lteq(Compare(*v[i], *v[j]));
  };
  switch (condition.op) {
    case Operator::kAnd:
      return held == condition.children.size();
    case Operator::kOr:
      return held > 0;
    case Operator::kNot:
      return held == 0;
    case Operator::kEqual:
      return equal(1);
    case Operator::kNotEqual:
      return !equal(1);
    case Operator::kLess:
      return at_most(0, 1) && !equal(1);
    case Operator::kLessOrEqual:
      return at_most(0, 1);
    case Operator::kGreater:
      return at_most(1, 0) && !equal(1);
    case Operator::kGreaterOrEqual:
      return at_most(1, 0);
    case Operator::kBetween:
      return at_most(1, 0) && at_most(0, 2);
    case Operator::kIn:
      return equal(1) || equal(2);
    default:
      return v[0].has_value() == (condition.op == Operator::kExists);
  }
}

class ExpressionProperty : public Seeded {
 protected:
  Path AnyPath() {
    Path path{AnyName()};
    while (path.steps.size() < 2 && OneIn(3)) {
      path.steps.push_back(OneIn(2) ? PathStep(AnyName()) : static_cast<uint32_t>(Below(4)));
    }
    return path;
  }

  std::vector<Path> DisjointPaths() {
    std::vector<Path> paths;
    for (int tries = 0; tries < 4; ++tries) {
      paths.push_back(AnyPath());
      if (!CheckDisjoint(paths).ok()) paths.pop_back();
    }
    return paths;
  }

  // Valid, and of the operators that the model knows.
  Condition AnyCondition(int levels = 4) {
    if (levels > 1 && !OneIn(3)) {
      const auto child = [&] { return AnyCondition(levels - 1); };
      if (OneIn(3)) return {Operator::kNot, {}, {child()}};
      return {OneIn(2) ? Operator::kAnd : Operator::kOr, {}, Several(2, 3, child)};
    }
    Condition test{static_cast<Operator>(Below(static_cast<size_t>(Operator::kHasType))),
                   {AnyPath()}};
    if (test.op >= Operator::kExists) return test;
    test.operands.emplace_back(AnyScalar(AnyScalarType()));
    if (test.op >= Operator::kBetween) {
      Operand other = AnyPath();
      while (other == test.operands[0]) other = AnyPath();
      test.operands.push_back(other);
    }
    if (OneIn(2)) std::swap(test.operands[1], OneIn(2) ? test.operands[0] : test.operands.back());
    return test;
  }

  Operand AnyRightSide() {
    switch (Below(8)) {
      case 0:
        return AnyPath();
      case 1:
        return Call{Function::kListAppend,
                    {Call{Function::kIfNotExists, {AnyPath(), Value(List())}}, Value(List{true})}};
      case 2:
        return Call{OneIn(2) ? Function::kPlus : Function::kMinus, {AnyPath(), Value(AnyNumber())}};
      default:
        return AnyValue();
    }
  }

  Update AnyUpdate() {
    Update update;
    for (const Path& path : DisjointPaths()) {
      Action action{static_cast<Verb>(Below(OneIn(2) ? 2 : 4)), path};
      if (action.verb == Verb::kSet) action.operand = AnyRightSide();
      if (action.verb >= Verb::kAdd) action.operand = AnySet([&] { return AnyBytes(0); });
      update.actions.push_back(action);
    }
    std::ranges::stable_sort(update.actions, {}, &Action::verb);
    return update;
  }

  template <typename Tree>
  static void ExpectParsesBack(const Tree& tree,
                               absl::StatusOr<Tree> (*parse)(std::string_view, Placeholders&)) {
    Printer printer;
    const std::string text = printer.Print(tree);
    Placeholders placeholders = printer.placeholders();
    const absl::StatusOr<Tree> parsed = parse(text, placeholders);
    EXPECT_TRUE(parsed.ok() && *parsed == tree) << text << ": " << parsed.status();
  }

  template <typename Tree>
  void ExpectTravels(const Tree& tree, std::string (*encode)(const Tree&),
                     absl::StatusOr<Tree> (*decode)(std::string_view)) {
    const std::string bytes = encode(tree);
    EXPECT_TRUE(decode(bytes).value() == tree) << Hex(bytes);
    EXPECT_FALSE(decode(bytes.substr(0, Below(bytes.size()))).ok()) << Hex(bytes);
    EXPECT_FALSE(decode(bytes + '\0').ok()) << Hex(bytes);
  }
};

TEST_F(ExpressionProperty, TreesSurviveTextAndBytes) {
  for (int round = 0; round < 1000 && !HasFailure(); ++round) {
    ExpectParsesBack(AnyCondition(), ParseCondition);
    ExpectParsesBack(AnyUpdate(), ParseUpdate);
    ExpectTravels(AnyCondition(), EncodeCondition, DecodeCondition);
    ExpectTravels(AnyUpdate(), EncodeUpdate, DecodeUpdate);
    ExpectTravels(Projection{DisjointPaths()}, EncodeProjection, DecodeProjection);
  }
}

TEST_F(ExpressionProperty, TheDeepestConditionTravelsAndNoDeeperOne) {
  Placeholders placeholders = SamplePlaceholders();
  const Condition deepest =
      ParseCondition(Repeat("NOT ", 298) + "size(a) = :deep", placeholders).value();
  ExpectTravels(deepest, EncodeCondition, DecodeCondition);
  EXPECT_FALSE(DecodeCondition(EncodeCondition({Operator::kNot, {}, {deepest}})).ok());
  EXPECT_FALSE(DecodeCondition(Repeat("\x0d\0\1"s, 1000000)).ok());
}

TEST_F(ExpressionProperty, ConditionsAgreeWithTheModelAndDeMorgan) {
  const auto negated = [](const Condition& c) { return Condition{Operator::kNot, {}, {c}}; };
  for (int round = 0; round < 2000; ++round) {
    const Item item = AnyItem();
    const Condition a = AnyCondition();
    const Condition b = AnyCondition(1);
    ASSERT_EQ(Matches(a, item), ModelMatches(a, Flatten(item))) << Printer().Print(a);
    ASSERT_EQ(Matches(b, item), ModelMatches(b, Flatten(item))) << Printer().Print(b);
    ASSERT_EQ(Matches(negated({Operator::kAnd, {}, {a, b}}), item),
              Matches({Operator::kOr, {}, {negated(a), negated(b)}}, item));
  }
}

TEST_F(ExpressionProperty, UpdatesIgnoreTheOrderOfActionsAndSpareTheRest) {
  int applied = 0;
  for (int round = 0; round < 4000; ++round) {
    Item before = AnyItem();
    Update update = AnyUpdate();
    SCOPED_TRACE(Printer().Print(update));
    absl::StatusOr<Item> after = Apply(update, before);
    std::ranges::reverse(update.actions);
    const absl::StatusOr<Item> reversed = Apply(update, before);
    ASSERT_EQ(after.ok(), reversed.ok());
    if (!after.ok()) continue;
    ++applied;
    ASSERT_EQ(*after, *reversed);
    const Flat flat = Flatten(before);
    for (const auto& [verb, path, operand] : update.actions) {
      if (Printer::Print(path).find('[') != std::string::npos) continue;  // Elements may shift.
      const std::optional<Value> now = ModelValue(path, Flatten(*after));
      if (verb == Verb::kRemove) {
        ASSERT_EQ(now, std::nullopt);
      } else if (verb == Verb::kSet && !std::holds_alternative<Call>(operand)) {
        ASSERT_EQ(now, ModelValue(operand, flat));
      }
    }
    for (const Action& action : update.actions) {
      before.Erase(action.path.attribute);
      after->Erase(action.path.attribute);
    }
    ASSERT_EQ(*after, before);
  }
  EXPECT_GT(applied, 200);
}

// The scalars and sets at or below the given paths, wherever they stand.
std::multiset<std::string> LeavesUnder(const std::vector<Path>& paths, const Item& item) {
  std::multiset<std::string> leaves;
  for (const auto& [text, value] : Flatten(item)) {
    if (value.type() == Type::kList || value.type() == Type::kMap) continue;
    for (const Path& path : paths) {
      if (text.starts_with(Printer::Print(path))) leaves.insert(EncodeItem({{"leaf", value}}));
    }
  }
  return leaves;
}

TEST_F(ExpressionProperty, ProjectionsKeepExactlyWhatTheirPathsReach) {
  const std::vector<Path> everything = {{"a"}, {"b"}, {"c"}};
  for (int round = 0; round < 1500; ++round) {
    const Item item = AnyItem();
    Projection projection{DisjointPaths()};
    const Item projected = Project(projection, item);
    ASSERT_EQ(LeavesUnder(everything, projected), LeavesUnder(projection.paths, item));
    std::ranges::reverse(projection.paths);
    ASSERT_EQ(Project(projection, item), projected);
    ASSERT_EQ(Project({everything}, item), item);
  }
}

// Whatever is accepted must also travel, and be safe to evaluate.
TEST_F(ExpressionProperty, MutatedTextIsRefusedOrUsable) {
  int accepted = 0;
  for (int round = 0; round < 2000 && !HasFailure(); ++round) {
    Printer printer;
    std::string text = OneIn(2) ? printer.Print(AnyCondition(3)) : printer.Print(AnyUpdate());
    do {
      text = Mutated(text, "()[].,=<>+-#: a0\0\xc3"s);
    } while (OneIn(2));
    SCOPED_TRACE(text);
    Placeholders placeholders = printer.placeholders();
    if (const auto condition = ParseCondition(text, placeholders); Refusal(condition).empty()) {
      ++accepted;
      ExpectTravels(*condition, EncodeCondition, DecodeCondition);
      Matches(*condition, AnyItem());
    }
    if (const auto update = ParseUpdate(text, placeholders); Refusal(update).empty()) {
      ++accepted;
      ExpectTravels(*update, EncodeUpdate, DecodeUpdate);
      Refusal(Apply(*update, AnyItem()));
    }
    Refusal(ParseKeyCondition(text, placeholders));
    Refusal(ParseProjection(text, placeholders));
  }
  EXPECT_GT(accepted, 200);
}

TEST_F(ExpressionProperty, MutatedBytesAreRefusedOrUsable) {
  const std::string alphabet = "\0\1\2\3\4\6\7\x0a\x0b\x0c\x0d\x0f\x10\x61\xff"s;
  int accepted = 0;
  for (int round = 0; round < 2000; ++round) {
    const Item item = AnyItem();
    if (const auto condition = DecodeCondition(Mutated(EncodeCondition(AnyCondition(2)), alphabet));
        condition.ok()) {
      ++accepted;
      Matches(*condition, item);
    }
    if (const auto update = DecodeUpdate(Mutated(EncodeUpdate(AnyUpdate()), alphabet));
        update.ok()) {
      ++accepted;
      Refusal(Apply(*update, item));
      Project(UpdatedPaths(*update), item);
    }
  }
  EXPECT_GT(accepted, 200);
}

}  // namespace
}  // namespace roundel::item
