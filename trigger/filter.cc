#include "trigger/filter.h"

#include <absl/strings/ascii.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "base/simdjson_compat.h"
#include "base/status.h"
#include "item/utf8.h"

namespace roundel::trigger {
namespace {

using Json = simdjson::dom::element;
// Takes a value that is neither an object nor an array.
using LeafTest = std::function<bool(Json)>;

// One list of a pattern. It holds if the field passes any of the tests.
struct FieldRule {
  // The names that lead to the field, each after a dot.
  std::string path;
  std::vector<LeafTest> tests;
  bool may_be_absent = false;
};

}  // namespace

// All of the rules must hold, and one pattern of each `$or`.
struct Filter::Pattern {
  std::vector<FieldRule> rules;
  std::vector<std::vector<Pattern>> choices;
};

namespace {

using Pattern = Filter::Pattern;

constexpr auto kRecordFields =
    std::to_array<std::string_view>({"awsRegion", "dynamodb", "eventID", "eventName", "eventSource",
                                     "eventSourceARN", "eventVersion", "userIdentity"});

// These take a value of that type.
std::string_view StringIn(Json json) { return json.get_string().value_unsafe(); }
double NumberIn(Json json) { return json.get_double().value_unsafe(); }
simdjson::dom::array ArrayIn(Json json) { return json.get_array().value_unsafe(); }
simdjson::dom::object ObjectIn(Json json) { return json.get_object().value_unsafe(); }

LeafTest AnyOfTests(std::vector<LeafTest> tests) {
  return [tests = std::move(tests)](Json leaf) {
    return std::ranges::any_of(tests, [leaf](const LeafTest& test) { return test(leaf); });
  };
}

// `name` is prefix or suffix, or else the whole text is compared.
absl::StatusOr<LeafTest> TextTest(std::string_view name, Json operand, bool ignore_case) {
  if (!operand.is_string()) return Invalid("{} takes a string", name);
  std::string wanted(StringIn(operand));
  if (ignore_case && !std::ranges::all_of(wanted, absl::ascii_isascii)) {
    return Invalid("equals-ignore-case is not supported for text beyond ASCII");
  }
  if (ignore_case) absl::AsciiStrToLower(&wanted);
  return LeafTest(
      [wanted, ignore_case, prefix = name == "prefix", suffix = name == "suffix"](Json leaf) {
        if (!leaf.is_string()) return false;
        std::string text(StringIn(leaf));
        if (ignore_case) absl::AsciiStrToLower(&text);
        if (prefix) return text.starts_with(wanted);
        return suffix ? text.ends_with(wanted) : text == wanted;
      });
}

absl::StatusOr<LeafTest> EqualityTest(Json value) {
  if (value.is_string()) return TextTest("", value, /*ignore_case=*/false);
  if (value.is_null()) return LeafTest([](Json leaf) { return leaf.is_null(); });
  if (value.is_number()) {
    return LeafTest([wanted = NumberIn(value)](Json leaf) {
      return leaf.is_number() && NumberIn(leaf) == wanted;
    });
  }
  if (!value.is_bool()) return Invalid("expected a string, a number, true, false or null");
  return LeafTest([wanted = value.get_bool().value_unsafe()](Json leaf) {
    return leaf.is_bool() && leaf.get_bool().value_unsafe() == wanted;
  });
}

absl::StatusOr<LeafTest> NumericTest(Json operand) {
  absl::Status malformed =
      Invalid(R"(numeric takes one or two comparisons, as in [">", 0, "<=", 5])");
  if (!operand.is_array()) return malformed;
  const simdjson::dom::array words = ArrayIn(operand);
  if (words.size() != 2 && words.size() != 4) return malformed;
  std::vector<std::pair<std::string, double>> bounds;
  for (size_t i = 0; i < words.size(); i += 2) {
    const Json sign = words.at(i).value_unsafe();
    const Json bound = words.at(i + 1).value_unsafe();
    constexpr auto kSigns = std::to_array<std::string_view>({"<", "<=", "=", ">=", ">"});
    if (!sign.is_string() || !bound.is_number() || std::ranges::count(kSigns, StringIn(sign)) == 0)
      return malformed;
    bounds.emplace_back(StringIn(sign), NumberIn(bound));
  }
  return LeafTest([bounds](Json leaf) {
    return leaf.is_number() && std::ranges::all_of(bounds, [number = NumberIn(leaf)](auto& bound) {
             if (number == bound.second) return bound.first.ends_with('=');
             return bound.first.starts_with(number < bound.second ? '<' : '>');
           });
  });
}

struct Operator {
  std::string_view name;
  Json operand;
};

// Takes an object.
absl::StatusOr<Operator> OperatorIn(Json json) {
  const simdjson::dom::object object = ObjectIn(json);
  if (object.size() != 1) return Invalid("an operator is an object with one member");
  return Operator{object.begin().key(), object.begin().value()};
}

absl::StatusOr<LeafTest> TextOperatorTest(Operator given) {
  const auto [name, operand] = given;
  if (name == "equals-ignore-case") return TextTest(name, operand, /*ignore_case=*/true);
  if (name != "prefix" && name != "suffix") {
    return Invalid("the operator '{}' is not supported here", name);
  }
  if (!operand.is_object()) return TextTest(name, operand, /*ignore_case=*/false);
  ASSIGN_OR_RETURN(const Operator inner, OperatorIn(operand));
  if (inner.name != "equals-ignore-case") return Invalid("{} takes a string", name);
  return TextTest(name, inner.operand, /*ignore_case=*/true);
}

absl::StatusOr<LeafTest> AnythingButTest(Json operand) {
  Operator inner{"", operand};
  if (operand.is_object()) {
    ASSIGN_OR_RETURN(inner, OperatorIn(operand));
  }
  std::vector<Json> values;
  if (inner.operand.is_array()) {
    for (const Json value : ArrayIn(inner.operand)) values.push_back(value);
  } else {
    values.push_back(inner.operand);
  }
  if (values.empty()) return Invalid("a list is empty");
  std::vector<LeafTest> tests;
  for (const Json value : values) {
    ASSIGN_OR_RETURN(tests.emplace_back(), operand.is_object()
                                               ? TextOperatorTest({inner.name, value})
                                               : EqualityTest(value));
  }
  return LeafTest(std::not_fn(AnyOfTests(std::move(tests))));
}

absl::Status AddAlternative(Json json, FieldRule& rule) {
  absl::Status not_text =
      Invalid(R"(a record holds an item's numbers as strings, such as "5", so a number or )"
              "numeric would never match");
  const bool item_number = rule.path.ends_with(".N") || rule.path.ends_with(".NS");
  if (!json.is_object()) {
    if (item_number && json.is_number()) return not_text;
    ASSIGN_OR_RETURN(rule.tests.emplace_back(), EqualityTest(json));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Operator given, OperatorIn(json));
  if (given.name == "exists") {
    if (!given.operand.is_bool()) return Invalid("exists takes true or false");
    if (given.operand.get_bool().value_unsafe()) {
      rule.tests.emplace_back([](Json /*leaf*/) { return true; });
    } else {
      rule.may_be_absent = true;
    }
  } else if (given.name == "numeric") {
    if (item_number) return not_text;
    ASSIGN_OR_RETURN(rule.tests.emplace_back(), NumericTest(given.operand));
  } else if (given.name == "anything-but") {
    ASSIGN_OR_RETURN(rule.tests.emplace_back(), AnythingButTest(given.operand));
  } else {
    ASSIGN_OR_RETURN(rule.tests.emplace_back(), TextOperatorTest(given));
  }
  return absl::OkStatus();
}

absl::StatusOr<FieldRule> ParseRule(Json json, const std::string& path) {
  const std::string_view first = std::string_view(path).substr(1, path.find('.', 1) - 1);
  if (std::ranges::count(kRecordFields, first) == 0) {
    return Invalid(R"(a record has no field '{}'; an item is under "dynamodb" and "NewImage")",
                   first);
  }
  if (!json.is_array()) return Invalid(R"(expected an object or a list, as in ["INSERT"])");
  if (ArrayIn(json).size() == 0) return Invalid("a list is empty");
  FieldRule rule{.path = path};
  for (const Json alternative : ArrayIn(json)) RETURN_IF_ERROR(AddAlternative(alternative, rule));
  return rule;
}

absl::Status AddMembers(Json json, const std::string& path, Pattern& pattern) {
  if (!json.is_object() || ObjectIn(json).size() == 0) {
    return Invalid("a pattern, and each part of it, is an object with at least one member");
  }
  std::set<std::string_view> names;
  for (const simdjson::dom::key_value_pair member : ObjectIn(json)) {
    if (!names.insert(member.key).second) return Invalid("'{}' is named twice", member.key);
    const std::string below = fmt::format("{}.{}", path, member.key);
    if (member.key == "$or") {
      if (!member.value.is_array() || ArrayIn(member.value).size() < 2) {
        return Invalid("$or takes a list of at least two patterns");
      }
      std::vector<Pattern>& choice = pattern.choices.emplace_back();
      for (const Json each : ArrayIn(member.value)) {
        RETURN_IF_ERROR(AddMembers(each, path, choice.emplace_back()));
      }
    } else if (member.value.is_object()) {
      RETURN_IF_ERROR(AddMembers(member.value, below, pattern));
    } else {
      absl::StatusOr<FieldRule> rule = ParseRule(member.value, below);
      if (!rule.ok()) return WithContext(rule.status(), below.substr(1));
      pattern.rules.push_back(*std::move(rule));
    }
  }
  return absl::OkStatus();
}

// An array stands for each of its elements, and a dot in a name for one more level.
void CollectLeaves(Json json, std::string_view path, std::vector<Json>& leaves) {
  if (json.is_array()) {
    for (const Json element : ArrayIn(json)) CollectLeaves(element, path, leaves);
  } else if (!json.is_object()) {
    if (path.empty()) leaves.push_back(json);
  } else if (path.starts_with('.')) {
    path.remove_prefix(1);
    for (const simdjson::dom::key_value_pair member : ObjectIn(json)) {
      if (path.starts_with(member.key))
        CollectLeaves(member.value, path.substr(member.key.size()), leaves);
    }
  }
}

bool RuleHolds(const FieldRule& rule, Json record) {
  std::vector<Json> leaves;
  CollectLeaves(record, rule.path, leaves);
  if (leaves.empty()) return rule.may_be_absent;
  return std::ranges::any_of(rule.tests, [&leaves](const LeafTest& test) {
    return std::ranges::any_of(leaves, std::cref(test));
  });
}

bool PatternHolds(const Pattern& pattern, Json record) {
  for (const FieldRule& rule : pattern.rules) {
    if (!RuleHolds(rule, record)) return false;
  }
  const auto holds = [record](const Pattern& each) { return PatternHolds(each, record); };
  return std::ranges::all_of(pattern.choices, [&holds](const std::vector<Pattern>& choice) {
    return std::ranges::any_of(choice, holds);
  });
}

}  // namespace

absl::StatusOr<Filter> Filter::Parse(std::string_view pattern) {
  if (item::Utf16Length(pattern) > kMaxPatternCharacters) {
    return Invalid("a pattern has at most {} characters", kMaxPatternCharacters);
  }
  simdjson::dom::parser parser;
  Json json;
  if (const auto error = parser.parse(pattern.data(), pattern.size()).get(json);
      error != simdjson::SUCCESS) {
    return Invalid("a pattern is JSON: {}", JsonErrorMessage(error));
  }
  auto parsed = std::make_shared<Pattern>();
  RETURN_IF_ERROR(AddMembers(json, "", *parsed));
  return Filter(std::move(parsed));
}

bool Filter::Matches(std::string_view record) const {
  if (pattern_ == nullptr) return true;
  simdjson::dom::parser parser;
  Json json;
  return parser.parse(record.data(), record.size()).get(json) == simdjson::SUCCESS &&
         PatternHolds(*pattern_, json);
}

}  // namespace roundel::trigger
