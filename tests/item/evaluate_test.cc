#include "item/evaluate.h"

#include "item/parser.h"
#include "item/validate.h"
#include "tests/item/testing.h"

namespace roundel::item {
namespace {

Item SampleItem() {
  return {{"n", N("2")},
          {"s", "hello"},
          {"wide", "é😀"},
          {"b", Binary{"\x01\x02"}},
          {"z", Null()},
          {"ss", SS({"w", "x"})},
          {"ns", NS({N("1"), N("3")})},
          {"l", List{"p", "q", Map{{"k", N("1")}}}},
          {"m", Map{{"k", N("1")}, {"l", List{"x"}}}}};
}

template <typename Tree>
Tree Parsed(absl::StatusOr<Tree> (*parse)(std::string_view, Placeholders&), std::string_view text) {
  Placeholders placeholders = SamplePlaceholders();
  return parse(text, placeholders).value();
}

absl::StatusOr<Item> Updated(std::string_view text, const Item& item = SampleItem()) {
  return Apply(Parsed(ParseUpdate, text), item);
}

TEST(Matches, GoesThroughALongValueOnceHoweverOftenItIsNamed) {
  const Item item{{"s", std::string(1000, 'a')}, {"t", std::string(1001, 'a')}};
  Matcher matcher(item);
  const std::string tests =
      "size(s) IN (" + Repeat(":one,", 99) + ":one) OR s IN (" + Repeat("t,", 99) + "t)";
  EXPECT_FALSE(matcher.Matches(Parsed(ParseFilter, tests + " OR " + tests)));
  EXPECT_TRUE(matcher.Matches(Parsed(ParseFilter, "size(t) > size(s)")));
  EXPECT_EQ(matcher.long_steps(), 3);
}

TEST(Matches, WhatHolds) {
  for (const char* text : {
           "n = :two",
           "n > m.k",
           "n BETWEEN :one AND :two",
           "s < :x",
           "b > :bin",
           "z = :null",
           "ns = :ns",
           "l[2] = :map",
           "m.l[0] IN (absent, :one, :x)",
           "n <> :x",
           "absent <> :x",
           "absent <> missing1",
           "attribute_exists(z)",
           "attribute_not_exists(l[3])",
           "attribute_not_exists(l.k)",
           "attribute_not_exists(s[0].k)",
           "attribute_type(ss, :type)",
           "begins_with(s, :he)",
           "begins_with(s, :empty)",
           "begins_with(b, :bin)",
           "contains(s, :he)",
           "contains(s, :empty)",
           "contains(b, :bin)",
           "contains(ss, :x)",
           "contains(ns, m.k)",
           "contains(l, :map)",
           "size(b) = :two",
           "size(ss) = size(m)",
           "size(wide) = size(l)",
           "n = :two OR n = :one AND n = :x",
           "NOT n = :two OR n = :two",
       }) {
    EXPECT_TRUE(Matches(Parsed(ParseCondition, text), SampleItem())) << text;
  }
}

TEST(Matches, WhatDoesNot) {
  for (const char* text : {
           "n <> :two",
           "n < :x",
           "n >= :x",
           "absent < :x",
           "absent = missing1",
           "absent = :null",
           "l[2].k > m.k",
           "m.l <= l",
           "n BETWEEN :one AND s",
           "ss = :ss",
           "attribute_exists(m[0])",
           "attribute_type(s, :type)",
           "begins_with(s, :bin)",
           "begins_with(n, m.k)",
           "contains(s, :x)",
           "contains(ss, :ss)",
           "contains(ns, :x)",
           "contains(m, :one)",
           "size(n) >= :one",
           "size(absent) < :one",
           "(n = :two OR n = :one) AND n = :x",
       }) {
    EXPECT_FALSE(Matches(Parsed(ParseCondition, text), SampleItem())) << text;
  }
}

TEST(Apply, ChangesOnlyWhatItNames) {
  const Value last = Map{{"k", N("1")}};
  struct Case {
    std::string text;
    Item written;
    std::vector<std::string> removed = {};
  };
  const std::vector<Case> cases = {
      {"SET n = s, s = n", {{"n", "hello"}, {"s", N("2")}}},
      {"SET c = n REMOVE n, absent", {{"c", N("2")}}, {"n"}},
      {"SET #dotted = :one - n", {{"x.y", N("-1")}}},
      {"SET n = if_not_exists(n, absent), c = if_not_exists(c, :one) + n", {{"c", N("3")}}},
      {"SET c = list_append(:list, m.l)", {{"c", List{"x", "x"}}}},
      {"SET m.c = :x REMOVE m.l ADD m.k :two", {{"m", Map{{"c", "x"}, {"k", N("3")}}}}},
      {"REMOVE l[0], l[1], l[9]", {{"l", List{last}}}},
      {"REMOVE l[0], l[2].k SET l[1] = :x", {{"l", List{"x", Map()}}}},
      {"SET l[9] = :two, l[4] = :one REMOVE l[3]", {{"l", List{"p", "q", last, N("1"), N("2")}}}},
      {"ADD n :one, c :two, d :ss", {{"n", N("3")}, {"c", N("2")}, {"d", SS({"x", "y"})}}},
      {"ADD ss :ss", {{"ss", SS({"w", "x", "y"})}}},
      {"DELETE ss :ss, ns :ns, absent :ss", {{"ss", SS({"w"})}}, {"ns"}},
      {"SET c = :deep", {{"c", NestedTo(32)}}},
  };
  for (const auto& [text, written, removed] : cases) {
    Item expected = SampleItem();
    for (const auto& [name, value] : written) expected.Put(name, value);
    for (const std::string& name : removed) expected.Erase(name);
    EXPECT_EQ(Updated(text).value(), expected) << text;
  }
}

TEST(Apply, Refusals) {
  const std::string missing =
      "The provided expression refers to an attribute that does not exist in the item";
  const std::string type = "An operand in the update expression has an incorrect data type";
  const std::string path =
      "The document path provided in the update expression is invalid for update";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"SET c = absent", missing},
      {"SET c = :one, d = c + :one", missing},
      {"SET c = s + :one", type},
      {"SET c = list_append(l, ss)", type},
      {"ADD s :one", type},
      {"ADD ns :ss", type},
      {"DELETE l :ss", type},
      {"SET absent.k = :x", path},
      {"SET m[0] = :x", path},
      {"SET l[3] = :map, l[4].k = :x", path},
      {"REMOVE s.k", path},
      {"SET c = n + :big", "Attempting to store more than 38 significant digits in a Number"},
      {"SET m.k = :deep", Refusal(NestingError())},
  };
  for (const auto& [text, error] : cases) EXPECT_EQ(Refusal(Updated(text)), error) << text;
}

TEST(Apply, TheResultMustFit) {
  const std::string too_large = "Item size to update has exceeded the maximum allowed size";
  const Item item{{"a", std::string(409597, 'x')}};
  EXPECT_EQ(Refusal(Updated("SET b = :x", item)), "");
  EXPECT_EQ(Refusal(Updated("SET b = :he", item)), too_large);
  EXPECT_EQ(Refusal(Updated("SET b = a REMOVE a", item)), "");
  EXPECT_EQ(Refusal(Updated("SET b = a, c = a REMOVE a", item)), too_large);
}

TEST(Project, KeepsTheShapeAndClosesUpLists) {
  const std::vector<std::pair<std::string, Item>> cases = {
      {"s, absent, n", {{"n", N("2")}, {"s", "hello"}}},
      {"l[2].k, l[7], l[0]", {{"l", List{"p", Map{{"k", N("1")}}}}}},
      {"m.l[0], m.absent", {{"m", Map{{"l", List{"x"}}}}}},
      {"m.absent, l[2].absent, s.k, ss[0]", {}},
  };
  for (const auto& [text, expected] : cases) {
    EXPECT_EQ(Project(Parsed(ParseProjection, text), SampleItem()), expected) << text;
  }
}

TEST(Project, UpdatedOldAndNew) {
  const Update update = Parsed(ParseUpdate, "SET m.k = n, c = :x REMOVE s");
  EXPECT_EQ(Project(UpdatedPaths(update), SampleItem()),
            (Item{{"m", Map{{"k", N("1")}}}, {"s", "hello"}}));
  EXPECT_EQ(Project(UpdatedPaths(update), Apply(update, SampleItem()).value()),
            (Item{{"m", Map{{"k", N("2")}}}, {"c", "x"}}));
}

}  // namespace
}  // namespace roundel::item
