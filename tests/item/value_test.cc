#include "item/value.h"

#include "item/codec.h"
#include "item/limits.h"
#include "item/validate.h"
#include "tests/item/testing.h"

namespace roundel::item {
namespace {

using namespace std::string_literals;

TEST(Value, TheDensestItemKeepsWithinTheBoundOnEncodings) {
  Item item;
  for (char name = 1; name < 127; ++name) item.Put(std::string(1, name), SS({""}));
  item.Put("list", List());
  item.Put("list", List(kMaxItemBytes - ItemSize(item), SS({""})));
  EXPECT_EQ(ItemSize(item), kMaxItemBytes);
  EXPECT_THAT(EncodeItem(item).size(),
              testing::AllOf(testing::Gt(3 * kMaxItemBytes), testing::Le(kMaxEncodedItemBytes)));
}

TEST(Value, SetsIgnoreOrderAndListsDoNot) {
  EXPECT_EQ(SS({"b", "", "a"}), SS({"a", "b", ""}));
  EXPECT_EQ(NS({N("10"), N("9.0")}).As<NumberSet>()->members(), (std::vector{N("9"), N("1e1")}));
  EXPECT_NE(Value(List{"a", "b"}), Value(List{"b", "a"}));
  EXPECT_NE(Value("a"), Value(Binary{"a"}));
}

TEST(Value, SetsRefuseEmptinessAndDuplicates) {
  const std::string invalid = "One or more parameter values were invalid: ";
  EXPECT_EQ(Refusal(StringSet::Of({})), invalid + "An string set  may not be empty");
  EXPECT_EQ(Refusal(NumberSet::Of({})), invalid + "An number set  may not be empty");
  EXPECT_EQ(Refusal(BinarySet::Of({})), invalid + "Binary sets should not be empty");
  EXPECT_EQ(Refusal(StringSet::Of({"y", "x", "y"})),
            invalid + "Input collection [y, x, y] contains duplicates.");
  EXPECT_EQ(Refusal(NumberSet::Of({N("1"), N("1.0")})),
            invalid + "Input collection contains duplicates.");
  EXPECT_EQ(Refusal(BinarySet::Of({{"a"}, {"a"}})),
            invalid + "Input collection [YQ==, YQ==]of type BS contains duplicates.");
}

TEST(Value, MapsKeepTheLastOfEachName) {
  Map map{{"b", "old"}, {"c", true}, {"b", "new"}};
  EXPECT_EQ(map, (Map{{"b", "new"}, {"c", true}}));
  map.Put("a", "added");
  map.Put("b", "newer");
  map.Erase("c");
  map.Erase("absent");
  EXPECT_EQ(map, (Map{{"a", "added"}, {"b", "newer"}}));
  EXPECT_EQ(map.Find("aa"), nullptr);
}

TEST(Value, Sizes) {
  const std::vector<std::pair<Value, size_t>> cases = {
      {"é", 2},
      {Binary{"abc"}, 3},
      {true, 1},
      {Null(), 1},
      {List(), 3},
      {List{"ab", N("1")}, 9},
      {Map{{"key", "ab"}}, 9},
      {SS({"a", "bc"}), 3},
      {NS({N("1"), N("1.5")}), 5},
  };
  for (const auto& [value, size] : cases) {
    EXPECT_EQ(ItemSize({{"name", value}}), 4 + size) << testing::PrintToString(value);
  }
}

TEST(Value, LimitsAreExact) {
  EXPECT_EQ(Refusal(ValidateItem({{"a", std::string(409599, 'x')}})), "");
  EXPECT_EQ(Refusal(ValidateItem({{"a", std::string(409600, 'x')}})),
            "Item size has exceeded the maximum allowed size");
  EXPECT_EQ(Refusal(ValidateItem({{"a", NestedTo(32)}})), "");
  EXPECT_EQ(ValidateItem({{"a", NestedTo(33)}}), NestingError());
  EXPECT_EQ(Refusal(ValidateItem({{std::string(65535, 'x'), true}})), "");
  EXPECT_THAT(Refusal(ValidateItem({{std::string(65536, 'x'), true}})),
              testing::HasSubstr("name is too large"));
  EXPECT_THAT(Refusal(ValidateItem({{"a", List{Map{{"", true}}}}})),
              testing::HasSubstr("Empty attribute name"));
}

// These bytes are on users' disks.
TEST(ItemCodec, GoldenBytes) {
  const std::vector<std::pair<Value, std::string>> cases = {
      {Null(), "00"},
      {true, "0101"},
      {"hi", "02026869"},
      {N("12.5"), "0303831964"},
      {Binary{"\0"s}, "040100"},
      {SS({"b", "a"}), "050201610162"},
      {NS({N("0"), N("-1")}), "0602017deb02"},
      {BS({{""}}), "070100"},
      {List{false, Null()}, "0802010000"},
      {Map{{"z", Null()}, {"y", Null()}}, "0902017900017a00"},
  };
  for (const auto& [value, hex] : cases) EXPECT_EQ(Hex(EncodeItem({{"a", value}})), "010161" + hex);
}

TEST(ItemCodec, RefusesDeepAndOverstatedInput) {
  EXPECT_TRUE(DecodeItem(EncodeItem({{"a", NestedTo(kMaxNesting)}})).ok());
  for (const std::string& bytes : {
           EncodeItem({{"a", NestedTo(kMaxNesting + 1)}}), "\1\1a" + Repeat("\x08\1", 1000000),
           Repeat("\xff", 8) + "\x7f",                     // A count of 2^63.
           "\2\1b\0\1a\0"s,                                // Names out of order.
           "\1\1a\5\0"s,                                   // An empty set.
           "\1\1a\5\2\1x\1x"s,                             // A duplicate.
           "\1\1a\3\3\x82" + Repeat("\x17", 19) + "\x16",  // Forty digits.
       }) {
    EXPECT_TRUE(absl::IsDataLoss(DecodeItem(bytes).status())) << Hex(bytes.substr(0, 30));
  }
}

using ItemCodecProperty = Seeded;

TEST_F(ItemCodecProperty, RoundTripsAndRefusesAnyOtherLength) {
  for (int round = 0; round < 1000; ++round) {
    const Item item = AnyItem();
    const std::string bytes = EncodeItem(item);
    ASSERT_EQ(DecodeItem(bytes).value(), item);
    ASSERT_FALSE(DecodeItem(bytes + '\0').ok());
    for (size_t length = 0; length < bytes.size(); ++length) {
      ASSERT_FALSE(DecodeItem(bytes.substr(0, length)).ok());
    }
  }
}

TEST_F(ItemCodecProperty, WhatDecodesIsCanonical) {
  for (int round = 0; round < 10000; ++round) {
    const std::string bytes = Mutated(EncodeItem(AnyItem()), "\0\1\2\3\5\x08\x09\x0a\x63\x7f"s);
    const absl::StatusOr<Item> item = DecodeItem(bytes);
    if (!item.ok()) continue;
    ASSERT_EQ(Hex(EncodeItem(*item)), Hex(bytes));
  }
}

}  // namespace
}  // namespace roundel::item
