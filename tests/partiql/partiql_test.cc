#include <absl/strings/str_join.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "base/status.h"
#include "item/evaluate.h"
#include "item/expression_codec.h"
#include "item/parser.h"
#include "router/partiql/plan.h"
#include "router/partiql/statement.h"

namespace roundel::router::partiql {
namespace {

using item::Number;
using testing::HasSubstr;

constexpr uint64_t kSeed = 20201123;

std::string RefusalOf(const std::string& text) {
  return std::string(MessageOf(Compile(text, {}).status()));
}

std::string Repeated(const std::string& text, size_t times) {
  return absl::StrJoin(std::vector(times, text), "");
}

// Writes each random condition on p, s and x both in PartiQL and as an expression.
class Conditions {
 public:
  struct Texts {
    std::string partiql;
    std::string expression;
  };

  Texts Next(int depth) {
    if (depth == 0 || Below(4) == 0) return Test();
    const Texts left = Next(depth - 1);
    if (Below(8) == 0) return {"NOT (" + left.partiql + ")", "NOT (" + left.expression + ")"};
    const Texts right = Next(depth - 1);
    const char* word = Below(2) == 0 ? "AND" : "OR";
    return {fmt::format("({}) {} /* */ ({})", left.partiql, word, right.partiql),
            fmt::format("({}) {} ({})", left.expression, word, right.expression)};
  }

  size_t Below(size_t bound) { return random_() % bound; }

 private:
  Texts Test() {
    const char name = "ppssx"[Below(5)];
    const size_t low = Below(4);
    const size_t high = low + 1 + Below(2);
    const std::vector<std::string> comparators = {"=", "<>", "<", "<=", ">", ">="};
    const std::string& op = comparators[name == 'p' && Below(4) > 0 ? 0 : Below(6)];
    switch (Below(6)) {
      case 0:
        return {fmt::format("{} in [{}, {}]", name, high, low),
                fmt::format("{} IN (:{}, :{})", name, high, low)};
      case 1:
        return {fmt::format("\"{}\" between {} and {}0e-1", name, low, high),
                fmt::format("{} BETWEEN :{} AND :{}", name, low, high)};
      case 2:
        return {fmt::format("{}{}{}", low, op, name), fmt::format(":{} {} {}", low, op, name)};
      default:
        return {fmt::format("{} {} {}.", name, op, low), fmt::format("{} {} :{}", name, op, low)};
    }
  }

  std::mt19937_64 random_{kSeed};
};

item::Condition AsExpression(const std::string& text) {
  item::Map values;
  for (int64_t i = 0; i < 6; ++i) values.Put(fmt::format(":{}", i), Number(i));
  item::Placeholders placeholders = item::Placeholders::Create({}, values).value();
  return item::ParseCondition(text, placeholders).value();
}

std::vector<item::Item> Grid() {
  std::vector<item::Item> items;
  constexpr int kItems = 5 * 5 * 3;
  items.reserve(kItems);
  for (int64_t i = 0; i < kItems; ++i) {
    items.push_back({{"p", Number(i / 15)}, {"s", Number(i / 3 % 5)}, {"x", Number(i % 3)}});
  }
  return items;
}

TEST(PartiqlTest, RandomConditionsMeanWhatExpressionsDoAndPlansReadEachMatchOnce) {
  const item::KeySchema schema{{"p", item::Type::kNumber}, {{"s", item::Type::kNumber}}};
  const std::vector<item::Item> items = Grid();
  Conditions conditions;
  int exact_plans = 0;
  int filtered_plans = 0;
  for (int round = 0; round < 2000; ++round) {
    const auto [partiql, expression] = conditions.Next(3);
    SCOPED_TRACE(fmt::format("seed {}: {}", kSeed, partiql));
    const Statement select = Compile("SELECT * FROM t WHERE " + partiql, {}).value();
    const item::Condition reference = AsExpression(expression);
    const absl::StatusOr<Plan> plan = PlanOf(select, schema);
    if (!plan.ok()) {
      ASSERT_THAT(plan.status().ToString(), testing::AnyOf(HasSubstr("Overlapping conditions"),
                                                           HasSubstr("non-primary key")));
    }
    const bool ranged = plan.ok() && !plan->scans;
    if (ranged) ++(plan->filters ? filtered_plans : exact_plans);

    for (const item::Item& item : items) {
      const bool matches = item::Matches(reference, item);
      ASSERT_EQ(item::Matches(*select.where, item), matches);
      if (!ranged || (plan->filters && !matches)) continue;
      const std::string key = item::EncodeKey(schema, item);
      const auto holds_key = [&key](const item::KeyRange& range) { return range.Contains(key); };
      ASSERT_EQ(std::ranges::count_if(plan->ranges, holds_key), matches ? 1 : 0);
    }
  }
  EXPECT_GT(exact_plans, 100);
  EXPECT_GT(filtered_plans, 100);
}

TEST(PartiqlTest, DamagedStatementsAreRefusedOrFitForANode) {
  const std::string whole =
      "UPDATE \"t\" SET a.b[1] = list_append(c, [{'k': <<1, 2>>}, -.5e1]), n = n + 1 REMOVE z "
      "WHERE p = 'it''s' AND NOT (size(c) IN (1, 2) OR d IS NOT MISSING) RETURNING ALL NEW *";
  Conditions random;
  int accepted = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string text = whole;
    text.replace(random.Below(text.size()), random.Below(4),
                 whole.substr(random.Below(whole.size()), random.Below(4)));
    const absl::StatusOr<Statement> statement = Compile(text, {});
    ASSERT_TRUE(statement.ok() || absl::IsInvalidArgument(statement.status())) << text;
    if (!statement.ok() || !statement->where) continue;
    ++accepted;
    ASSERT_TRUE(item::DecodeUpdate(item::EncodeUpdate(statement->update)).ok()) << text;
    ASSERT_TRUE(item::DecodeCondition(item::EncodeCondition(*statement->where)).ok()) << text;
  }
  EXPECT_GT(accepted, 100);
  EXPECT_LT(accepted, 4000);
}

TEST(PartiqlTest, LengthAndNestingAreBounded) {
  const std::string select = "SELECT * FROM t WHERE ";
  const std::string set = "UPDATE t SET a = ";
  for (const std::string& deep : {select + Repeated("(", 8000), select + Repeated("NOT (", 1500),
                                  set + Repeated("[", 8000), set + Repeated("{'a':", 1500),
                                  set + Repeated("f(", 4000), set + Repeated("a+", 4000) + "a"}) {
    EXPECT_THAT(RefusalOf(deep), HasSubstr("nested more than 128 levels"));
  }
  EXPECT_EQ(RefusalOf(select + Repeated("(", 127) + "a=1" + Repeated(")", 127)), "");
  EXPECT_EQ(RefusalOf(select + Repeated("NOT ", 2000) + "a=1"), "");
  EXPECT_EQ(RefusalOf(set + Repeated("[", 32) + Repeated("]", 32)), "");
  EXPECT_THAT(RefusalOf(set + Repeated("[", 33) + Repeated("]", 33)), HasSubstr("Nesting Levels"));

  const std::string longest = set + "'" + Repeated("é", kMaxStatementLength - set.size() - 2) + "'";
  EXPECT_EQ(RefusalOf(longest), "");
  EXPECT_THAT(RefusalOf(longest + " "), HasSubstr("less than or equal to 8192"));
}

}  // namespace
}  // namespace roundel::router::partiql
