#include "item/parser.h"

#include "tests/item/testing.h"

namespace roundel::item {
namespace {

// An expression, and the message after its prefix; none if the expression is valid.
using ParserCases = std::vector<std::pair<std::string, std::string>>;

template <typename Parse>
void ExpectMessages(Parse parse, const std::string& parameter, const ParserCases& cases) {
  for (const auto& [text, message] : cases) {
    Placeholders placeholders = SamplePlaceholders();
    EXPECT_EQ(Refusal(parse(text, placeholders)),
              message.empty() ? "" : fmt::format("Invalid {}: {}", parameter, message))
        << text.substr(0, 80);
  }
}

std::string SyntaxError(std::string_view token, std::string_view near) {
  return fmt::format(R"(Syntax error; token: "{}", near: "{}")", token, near);
}
std::string WrongType(std::string_view name, std::string_view type) {
  return fmt::format(
      "Incorrect operand type for operator or function; operator or function: {}, operand type: {}",
      name, type);
}
std::string WrongVerbType(std::string_view verb, std::string_view type) {
  return fmt::format(
      "Incorrect operand type for operator or function; operator: {}, operand type: {}, typeSet: "
      "ALLOWED_FOR_ADD_OPERAND",
      verb, type);
}
std::string WrongArity(std::string_view name, int count) {
  return fmt::format(
      "Incorrect number of operands for operator or function; operator or function: {}, number of "
      "operands: {}",
      name, count);
}
std::string Misused(const std::string& name) {
  return "The function is not allowed to be used this way in an expression; function: " + name;
}
std::string Reserved(const std::string& word) {
  return "Attribute name is a reserved keyword; reserved keyword: " + word;
}
std::string Undefined(const std::string& value) {
  return "An expression attribute value used in expression is not defined; attribute value: " +
         value;
}
std::string Clash(std::string_view how, std::string_view one, std::string_view two) {
  return fmt::format(
      "Two document paths {} with each other; must remove or rewrite one of these paths; path one: "
      "{}, path two: {}",
      how, one, two);
}
std::string TooManyOperators(int count) {
  return fmt::format("The expression contains too many operators; operator count: {}", count);
}
constexpr const char* kRedundant = "The expression has redundant parentheses;";

TEST(Parser, FormOfConditions) {
  const ParserCases cases = {
      {"a [ 1 ] . #dotted\t=\n:x", ""},
      {"not a between :one and :two or b in (:x, c)", ""},
      {"((a) = (:x) AND (attribute_exists((b))))", ""},
      {"size = contains_1", ""},
      {"", "The expression can not be empty;"},
      {"  ", SyntaxError("<EOF>", "  ")},
      {"a", SyntaxError("<EOF>", "a")},
      {"(a)", SyntaxError("<EOF>", ")")},
      {"a = ", SyntaxError("<EOF>", "= ")},
      {"(a = :x", SyntaxError("<EOF>", ":x")},
      {"(a = :x AND b)", SyntaxError(")", "b)")},
      {"(a = :x) = :true", SyntaxError("=", ") = :true")},
      {"a  !=  :x", SyntaxError("!", "a  !=")},
      {"a = 12", SyntaxError("12", "= 12")},
      {"a = b + :one", SyntaxError("+", "b + :one")},
      {"a[07] = :x", SyntaxError("7", "07]")},
      {"_a = :x", SyntaxError("_", "_a")},
      {"aé = :x", SyntaxError("é", "aé =")},
      {"a.in = :x", SyntaxError("in", ".in =")},
      {"a IN ()", SyntaxError(")", "()")},
      {"((a = :x))", kRedundant},
      {"a = ((:x))", kRedundant},
      {"a.Status = :x", Reserved("Status")},
      {"abort = :x", Reserved("abort")},
      {"ZONE = :x", Reserved("ZONE")},
      {"a[2147483647] = :x", ""},
      {"a[2147483648] = :x", "List index is not within the allowable range; index: [2147483648]"},
  };
  ExpectMessages(ParseCondition, "ConditionExpression", cases);
}

TEST(Parser, MeaningOfConditions) {
  const ParserCases cases = {
      {":x = :map AND size(a) = size(a) AND begins_with(:he, a) AND size(:list) < a", ""},
      {"#no = :x",
       "An expression attribute name used in the document path is not defined; attribute name: "
       "#no"},
      {"a = :no", Undefined(":no")},
      {"Contains(a, :x)", "Invalid function name; function: Contains"},
      {"a = if_not_exists(b, :x)",
       "The function is not allowed in a condition expression; function: if_not_exists"},
      {"size(a)", Misused("size")},
      {"contains(a, :x) = :true", Misused("contains")},
      {"begins_with(a)", WrongArity("begins_with", 1)},
      {"size(a, b) = :one", WrongArity("size", 2)},
      {"attribute_exists(:x)",
       "Operator or function requires a document path; operator or function: attribute_exists"},
      {"a <= :list", WrongType("<=", "L")},
      {"a between :null and b", WrongType("BETWEEN", "NULL")},
      {"begins_with(a, :one)", WrongType("begins_with", "N")},
      {"size(size(a)) = :one", WrongType("size", "N")},
      {"attribute_type(a, :one)", WrongType("attribute_type", "N")},
      {"attribute_type(a, :x)",
       "Invalid attribute type name found; type: x, valid types: {S,SS,N,NS,B,BS,BOOL,NULL,L,M}"},
      {"#a[1] IN (:x, a[1])",
       "The first operand must be distinct from the remaining operands for this operator or "
       "function; operator: IN, first operand: [a, [1]]"},
      {"a BETWEEN :two AND :one",
       "The BETWEEN operator requires upper bound to be greater than or equal to lower bound; "
       "lower "
       "bound operand: AttributeValue: {N:2}, upper bound operand: AttributeValue: {N:1}"},
      {"a BETWEEN :bin AND :x",
       "The BETWEEN operator requires same data type for lower and upper bounds; lower bound "
       "operand: AttributeValue: {B:AQ==}, upper bound operand: AttributeValue: {S:x}"},
  };
  ExpectMessages(ParseFilter, "FilterExpression", cases);
}

TEST(Parser, WhichOfTwoFaults) {
  const ParserCases cases = {
      {"status = :no AND", SyntaxError("<EOF>", "AND")},
      {"status = :x AND ((a = :x))", kRedundant},
      {"a = :no AND status = :x", Reserved("status")},
      {"a = :no AND a < :true", Undefined(":no")},
      {"a < :true AND a = :no", WrongType("<", "BOOL")},
      {"unknown(:no)", Undefined(":no")},
      {Repeat("NOT ", 300) + "a = :no", Undefined(":no")},
  };
  ExpectMessages(ParseCondition, "ConditionExpression", cases);
}

TEST(Parser, LimitsAreExactAndRecursionIsBounded) {
  const ParserCases cases = {
      {Repeat("a", 4093) + "=:x", ""},
      {Repeat("a", 4094) + "=:x",
       "Expression size has exceeded the maximum allowed size; expression size: 4097"},
      {"a IN (:x" + Repeat(",:x", 99) + ")", ""},
      {"a IN (:x" + Repeat(",:x", 100) + ")",
       "The IN operator is provided with too many operands; number of operands: 101"},
      {"a" + Repeat("[0]", 31) + " = :x", ""},
      {"a" + Repeat("[0]", 32) + " = :x",
       "The document path has too many nesting levels; nesting levels: 33"},
      {"(" + Repeat("NOT(", 298) + "(size((a))) = :one" + Repeat(")", 299), ""},
      {Repeat("NOT ", 299) + "a BETWEEN :x AND :x", ""},
      {Repeat("a = :x OR ", 150) + "a = :x", TooManyOperators(301)},
      {Repeat("NOT ", 1000) + "a = :x", TooManyOperators(1001)},
      {Repeat("f(", 2048), TooManyOperators(2048)},
      {Repeat("(", 4096), kRedundant},
  };
  ExpectMessages(ParseCondition, "ConditionExpression", cases);
}

TEST(Parser, Updates) {
  const ParserCases cases = {
      {"delete s :ss add n :one, t :ns remove a[0], a[1] set b.c = (b.c - (:one))", ""},
      {"SET a = list_append(if_not_exists(a, if_not_exists(b, :list)), :list)", ""},
      {"UPSERT a = :x", SyntaxError("UPSERT", "UPSERT a")},
      {"SET a = :x,", SyntaxError("<EOF>", ",")},
      {"SET a < :x", SyntaxError("<", "a < :x")},
      {"SET a = :x b = :x", SyntaxError("b", ":x b =")},
      {"SET a = b + c - d", SyntaxError("-", "c - d")},
      {"SET a = (b + c) + d", SyntaxError("+", ") + d")},
      {"ADD a b", SyntaxError("b", "a b")},
      {"SET a = ((b + c))", kRedundant},
      {"REMOVE name", Reserved("name")},
      {"remove a SET b = :x REMOVE c",
       R"(The "REMOVE" section can only be used once in an update expression;)"},
      {"SET a = size(b)", "The function is not allowed in an update expression; function: size"},
      {"SET a = list_append(list_append(a, b), c)", Misused("list_append")},
      {"SET a = if_not_exists(:x, a)",
       "Operator or function requires a document path; operator or function: if_not_exists"},
      {"SET a = list_append(a)", WrongArity("list_append", 1)},
      {"SET a = list_append(a, :ss)", WrongType("list_append", "SS")},
      {"SET a = a - :x", WrongType("-", "S")},
      {"ADD a :list", WrongVerbType("ADD", "LIST")},
      {"DELETE a :one", WrongVerbType("DELETE", "NUMBER")},
      {"SET a.b = :x REMOVE c, #a", Clash("overlap", "[a, b]", "[a]")},
      {"REMOVE a.b.c, a.b[0]", Clash("conflict", "[a, b, c]", "[a, b, [0]]")},
      {"REMOVE a, a ADD b :x", WrongVerbType("ADD", "STRING")},
  };
  ExpectMessages(ParseUpdate, "UpdateExpression", cases);
}

TEST(Parser, AnUpdateCountsSignsAndFunctions) {
  std::string text = "SET a=b";
  for (int i = 0; i < 300; ++i) text += fmt::format(",a{}=b+c", i);
  ExpectMessages(ParseUpdate, "UpdateExpression",
                 {{text, ""}, {text + ",z=list_append(b,c)", TooManyOperators(301)}});
}

TEST(Parser, Projections) {
  const ParserCases cases = {
      {"#status, a[1], a[2].b, x.y, #dotted", ""},
      {"???", SyntaxError("?", "??")},
      {"a b", SyntaxError("b", "a b")},
      {"a, :x", SyntaxError(":x", ", :x")},
      {"a, b, #a", Clash("overlap", "[a]", "[a]")},
      {"a[0], a.b", Clash("conflict", "[a, [0]]", "[a, b]")},
  };
  ExpectMessages(ParseProjection, "ProjectionExpression", cases);
}

TEST(Placeholders, AreValidated) {
  const auto refusal = [](Placeholders::Names names, Map values) {
    return Refusal(Placeholders::Create(std::move(names), std::move(values)));
  };
  EXPECT_EQ(refusal({{"#" + Repeat("0", 254), "a"}}, {{":_", true}}), "");
  EXPECT_THAT(refusal({{"#" + Repeat("0", 255), "a"}}, {}), testing::EndsWith("size of key: 256"));
  EXPECT_THAT(refusal({{"", "a"}}, {}), testing::EndsWith("an empty key"));
  EXPECT_EQ(refusal({{"#a-b", "a"}}, {}),
            R"(ExpressionAttributeNames contains invalid key: Syntax error; key: "#a-b")");
  EXPECT_EQ(refusal({}, {{"#v", true}}),
            R"(ExpressionAttributeValues contains invalid key: Syntax error; key: "#v")");
  EXPECT_EQ(refusal({{"#a", ""}}, {}),
            "ExpressionAttributeNames contains invalid value: Empty attribute name for key #a");
  EXPECT_THAT(refusal({}, {{":v", NestedTo(33)}}), testing::EndsWith("supported limit for key :v"));
  const std::string value((2 << 20) - 5, 'x');
  EXPECT_EQ(refusal({{"#a", "a"}}, {{":v", value}}), "");
  EXPECT_THAT(refusal({{"#a", "ab"}}, {{":v", value}}), testing::EndsWith("exceeds max size"));
}

TEST(Placeholders, MustAllBeUsedBySomeExpression) {
  Placeholders placeholders =
      Placeholders::Create({{"#a", "a"}}, {{":u", true}, {":v", true}}).value();
  EXPECT_EQ(Refusal(placeholders.CheckAllUsed()),
            "Value provided in ExpressionAttributeNames unused in expressions: keys: {#a}");
  ASSERT_TRUE(ParseProjection("#a", placeholders).ok());
  EXPECT_EQ(Refusal(placeholders.CheckAllUsed()),
            "Value provided in ExpressionAttributeValues unused in expressions: keys: {:u, :v}");
  ASSERT_TRUE(ParseFilter("a IN (:u, :v)", placeholders).ok());
  EXPECT_EQ(Refusal(placeholders.CheckAllUsed()), "");
}

TEST(Placeholders, CannotMultiplyALargeValue) {
  Placeholders placeholders = Placeholders::Create({}, {{":v", std::string(400000, 'x')}}).value();
  EXPECT_EQ(Refusal(ParseFilter("a IN (:v" + Repeat(",:v", 99) + ")", placeholders)),
            "Invalid FilterExpression: Expression size has exceeded the maximum allowed size;");
}

}  // namespace
}  // namespace roundel::item
