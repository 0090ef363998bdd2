#include "item/key.h"

#include "item/evaluate.h"
#include "item/key_condition.h"
#include "item/parser.h"
#include "tests/item/testing.h"

namespace roundel::item {
namespace {

using namespace std::string_literals;
using testing::EndsWith;

KeySchema SchemaOf(Type partition, Type sort) { return {{"pk", partition}, {{"sk", sort}}}; }

// These bytes are on users' disks, and the tokens say which node has them.
TEST(Key, GoldenBytes) {
  const std::vector<std::pair<Value, std::string>> cases = {
      {"cart", "8f057fe0023e537b636172740001"}, {Binary{"\0\xff"s}, "c8fbab2e97d0e14600ffff0001"},
      {N("0"), "c9f42e6c9e93dfff02"},           {N("12.5"), "22ae85ba50d0708203831964"},
      {N("-1"), "ab0324b3ce471847017deb"},      {N("1E-130"), "f603258e7c5ed367030014"},
      {N("9.9E125"), "c5f1770075a8af8f03ffc6"},
  };
  for (const auto& [value, hex] : cases) {
    const Item key{{"pk", value}, {"sk", "a"}};
    EXPECT_EQ(Hex(EncodeKey({{"pk", value.type()}}, key)), hex);
    const std::string encoded = EncodeKey(SchemaOf(value.type(), Type::kString), key);
    EXPECT_EQ(Hex(encoded), hex + "610001");
    EXPECT_EQ(fmt::format("{:016x}", TokenOf(encoded).value), hex.substr(0, 16));
  }
}

TEST(Key, ValidationOfKeysAndOfItems) {
  const KeySchema schema = SchemaOf(Type::kString, Type::kBinary);
  const std::string mismatch = "The provided key element does not match the schema";
  const Value binary = Binary{"b"};
  struct Case {
    Item attributes;
    std::string as_item;
    std::string as_key = as_item;
  };
  const std::vector<Case> cases = {
      {{{"pk", Repeat("p", 2048)}, {"sk", Binary{Repeat("s", 1024)}}}, ""},
      {{{"pk", "p"}, {"sk", binary}, {"more", true}}, "", mismatch},
      {{{"pk", "p"}, {"other", binary}}, "Missing the key sk in the item", mismatch},
      {{{"pk", N("1")}, {"sk", binary}},
       "Type mismatch for key pk expected: S actual: N",
       mismatch},
      {{{"pk", ""}, {"sk", binary}}, "cannot contain an empty string value. Key: pk"},
      {{{"pk", "p"}, {"sk", Binary()}}, "cannot contain an empty binary value. Key: sk"},
      {{{"pk", Repeat("p", 2049)}, {"sk", binary}}, "maximum size limit of2048 bytes"},
      {{{"pk", "p"}, {"sk", Binary{Repeat("s", 1025)}}}, "the size limit of 1024 bytes"},
  };
  for (const auto& [attributes, as_item, as_key] : cases) {
    EXPECT_EQ(ValidateKeyOfItem(schema, attributes).ok(), as_item.empty());
    EXPECT_THAT(Refusal(ValidateKeyOfItem(schema, attributes)), EndsWith(as_item));
    EXPECT_EQ(ValidateKey(schema, attributes).ok(), as_key.empty());
    EXPECT_THAT(Refusal(ValidateKey(schema, attributes)), EndsWith(as_key));
  }
}

absl::StatusOr<KeyRange> RangeOfText(std::string_view text, Placeholders placeholders,
                                     const KeySchema& schema) {
  ASSIGN_OR_RETURN(const KeyCondition condition, ParseKeyCondition(text, placeholders));
  return RangeOf(condition, schema);
}

TEST(KeyCondition, Refusals) {
  const std::string wrong_type = "Condition parameter type does not match schema type";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "Invalid KeyConditionExpression: The expression can not be empty;"},
      {"pk = :x OR sk = :one", "Invalid operator used in KeyConditionExpression: OR"},
      {"NOT pk = :x", "Invalid operator used in KeyConditionExpression: NOT"},
      {"pk IN (:x)", "Invalid operator used in KeyConditionExpression: IN"},
      {"pk = :x AND sk <> :one", "Invalid operator used in KeyConditionExpression: <>"},
      {"contains(pk, :x)", "Invalid operator used in KeyConditionExpression: contains"},
      {"size(pk) = :one", "cannot contain nested operations"},
      {"pk.a = :x", "cannot have conditions on nested attributes"},
      {"pk = sk", "Multiple attribute names used in one condition"},
      {":x = :x", "No key attribute specified"},
      {"begins_with(:x, pk)", "must have the key attribute as its first operand"},
      {"pk = :x AND sk > :one AND sk < :two", "must only contain one condition per key"},
      {"pk = :x AND sk > :one AND a = :x", "key attributes defined in the schema (2)"},
      {"sk = :one", "Query condition missed key schema element: pk"},
      {"pk = :x AND a = :x", "Query condition missed key schema element: sk"},
      {"pk > :x", "Query key condition not supported"},
      {"pk = :empty", "cannot contain an empty string value. Key: pk"},
      {"pk = :one", wrong_type},
      {"pk = :x AND sk = :true", wrong_type},
      {"pk = :x AND begins_with(sk, :x)", wrong_type},
      {"pk = :x AND :true >= sk", "operator or function: >=, operand type: BOOL"},
      {"begins_with(sk, :one) AND pk = :no", "operator or function: begins_with, operand type: N"},
      {"pk = :no AND begins_with(sk, :one)", "not defined; attribute value: :no"},
  };
  const KeySchema schema = SchemaOf(Type::kString, Type::kNumber);
  for (const auto& [text, error] : cases) {
    EXPECT_THAT(Refusal(RangeOfText(text, SamplePlaceholders(), schema)), EndsWith(error)) << text;
  }
}

TEST(KeyCondition, UpdatesAndFiltersSpareTheKey) {
  const KeySchema schema = SchemaOf(Type::kString, Type::kNumber);
  Placeholders sample = SamplePlaceholders();
  const auto update = [&](std::string_view text) {
    return Refusal(CheckUpdateSparesKey(ParseUpdate(text, sample).value(), schema));
  };
  const auto filter = [&](std::string_view text) {
    return Refusal(CheckFilterSparesKey(ParseFilter(text, sample).value(), schema));
  };
  EXPECT_EQ(update("SET a.pk = sk"), "");
  EXPECT_THAT(update("SET a = :x REMOVE sk"),
              EndsWith("Cannot update attribute sk. This attribute is part of the key"));
  EXPECT_EQ(filter("a.pk = :x"), "");
  EXPECT_THAT(filter("a = :x OR NOT :one < size(pk)"), EndsWith("Primary key attribute: pk"));
}

using KeyProperty = Seeded;

TEST_F(KeyProperty, BytesSortAsValuesAndDecode) {
  for (int round = 0; round < 10000; ++round) {
    const Value partition = AnyScalar(AnyScalarType());
    const Type type = AnyScalarType();
    const KeySchema schema = SchemaOf(partition.type(), type);
    const Item a{{"pk", partition}, {"sk", AnyScalar(type)}};
    const Item b{{"pk", partition}, {"sk", AnyScalar(type)}, {"more", true}};
    const std::string key_a = EncodeKey(schema, a);
    const std::string key_b = EncodeKey(schema, b);
    ASSERT_TRUE(key_a <=> key_b == Compare(*a.Find("sk"), *b.Find("sk")))
        << Hex(key_a) << " " << Hex(key_b);
    ASSERT_EQ(key_a.starts_with(key_b), key_a == key_b);
    ASSERT_EQ(DecodeKey(schema, key_b).value(), KeyOf(schema, b));
    ASSERT_FALSE(DecodeKey(schema, key_a.substr(0, Below(key_a.size()))).ok());
    ASSERT_FALSE(DecodeKey(schema, key_a + '\0').ok());
  }
}

TEST_F(KeyProperty, RangesHoldExactlyTheKeysThatMatch) {
  const std::vector<std::string> sort_terms = {"",
                                               " AND sk = :a",
                                               " AND sk < :a",
                                               " AND sk <= :a",
                                               " AND sk > :a",
                                               " AND (sk >= :a)",
                                               " AND :a < sk",
                                               " AND :a <= sk",
                                               " AND :a > sk",
                                               " AND :a >= sk",
                                               " AND sk BETWEEN :a AND :b",
                                               " AND begins_with(sk, :a)"};
  std::set<std::pair<std::string, bool>> seen;
  for (int round = 0; round < 2000; ++round) {
    const Value partition = AnyScalar(AnyScalarType());
    const Type type = AnyScalarType();
    const KeySchema schema = SchemaOf(partition.type(), type);
    const std::string text = "pk = :p" + sort_terms[Below(sort_terms.size())];
    Placeholders placeholders =
        Placeholders::Create({},
                             {{":p", partition}, {":a", AnyScalar(type)}, {":b", AnyScalar(type)}})
            .value();
    const absl::StatusOr<Condition> filter = ParseFilter(text, placeholders);
    const absl::StatusOr<KeyRange> range = RangeOfText(text, placeholders, schema);
    ASSERT_EQ(range.ok(), filter.ok()) << text;
    if (!range.ok()) continue;
    ASSERT_LE(range->lower, range->upper);
    ASSERT_EQ(TokenOf(range->lower), TokenOf(range->upper));
    for (int probe = 0; probe < 20; ++probe) {
      const Item item{{"pk", OneIn(5) ? AnyScalar(partition.type()) : partition},
                      {"sk", AnyScalar(type)}};
      const bool matches = Matches(*filter, item);
      ASSERT_EQ(range->Contains(EncodeKey(schema, item)), matches) << text << ", round " << round;
      seen.emplace(text, matches);
    }
  }
  EXPECT_EQ(seen.size(), 2 * sort_terms.size());
}

}  // namespace
}  // namespace roundel::item
