#include "policy/condition.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <arpa/inet.h>

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "item/messages.h"
#include "policy/arn.h"

namespace roundel::policy {
namespace {

// In lower case, since IAM ignores the case of a key's name.
constexpr auto kKeys = std::to_array<std::pair<std::string_view, Key>>({
    {"dynamodb:leadingkeys", Key::kLeadingKeys},
    {"dynamodb:firstpartitionkeyvalues", Key::kLeadingKeys},
    {"dynamodb:secondpartitionkeyvalues", Key::kSecondPartitionKeyValues},
    {"dynamodb:thirdpartitionkeyvalues", Key::kThirdPartitionKeyValues},
    {"dynamodb:fourthpartitionkeyvalues", Key::kFourthPartitionKeyValues},
    {"dynamodb:attributes", Key::kAttributes},
    {"dynamodb:select", Key::kSelect},
    {"dynamodb:returnvalues", Key::kReturnValues},
    {"dynamodb:fulltablescan", Key::kFullTableScan},
    {"dynamodb:returnconsumedcapacity", Key::kReturnConsumedCapacity},
    {"dynamodb:enclosingoperation", Key::kEnclosingOperation},
    {"roundel:role", Key::kRole},
    {"aws:username", Key::kUserName},
    {"aws:userid", Key::kUserId},
    {"aws:principalarn", Key::kPrincipalArn},
    {"aws:sourceip", Key::kSourceIp},
    {"aws:securetransport", Key::kSecureTransport},
    {"aws:currenttime", Key::kCurrentTime},
});
constexpr std::string_view kTagKeyPrefix = "aws:resourcetag/";

bool TakePrefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

absl::StatusOr<absl::Time> ParseDate(const std::string& text) {
  absl::Time time;
  for (const char* format : {absl::RFC3339_full, "%Y-%m-%dT%H:%M%Ez", "%Y-%m-%d"}) {
    if (absl::ParseTime(format, text, &time, nullptr)) return time;
  }
  return Invalid("'{}' is not a time such as 2027-01-31T09:30:00Z", item::Excerpt(text));
}

}  // namespace

struct Condition::Operator {
  std::string_view name;
  Test test;
  bool negated = false;
  Pattern::Syntax syntax;
};

const Condition::Operator* Condition::FindOperator(std::string_view name) {
  static constexpr auto kOperators = std::to_array<Operator>({
      {"StringEquals", Test::kText},
      {"StringNotEquals", Test::kText, true},
      {"StringEqualsIgnoreCase", Test::kText, false, {.ignore_case = true}},
      {"StringNotEqualsIgnoreCase", Test::kText, true, {.ignore_case = true}},
      {"StringLike", Test::kText, false, {.wildcards = true}},
      {"StringNotLike", Test::kText, true, {.wildcards = true}},
      {"ArnEquals", Test::kArn, false, {.wildcards = true}},
      {"ArnLike", Test::kArn, false, {.wildcards = true}},
      {"ArnNotEquals", Test::kArn, true, {.wildcards = true}},
      {"ArnNotLike", Test::kArn, true, {.wildcards = true}},
      {"Bool", Test::kBool, false, {.ignore_case = true}},
      {"Null", Test::kNull, false, {.ignore_case = true}},
      {"IpAddress", Test::kAddress},
      {"NotIpAddress", Test::kAddress, true},
      {"DateLessThan", Test::kBefore},
      {"DateGreaterThanEquals", Test::kBefore, true},
      {"DateGreaterThan", Test::kAfter},
      {"DateLessThanEquals", Test::kAfter, true},
  });
  const auto* const found = std::ranges::find(kOperators, name, &Operator::name);
  return found == kOperators.end() ? nullptr : found;
}

absl::StatusOr<Condition> Condition::Parse(std::string_view operation, std::string_view key,
                                           const std::vector<std::string>& values) {
  Condition condition;
  std::string_view name = operation;
  if (TakePrefix(name, "ForAllValues:")) {
    condition.quantifier_ = Quantifier::kAll;
  } else if (TakePrefix(name, "ForAnyValue:")) {
    condition.quantifier_ = Quantifier::kAny;
  }
  constexpr std::string_view kIfExists = "IfExists";
  condition.if_exists_ = name.ends_with(kIfExists);
  if (condition.if_exists_) name.remove_suffix(kIfExists.size());
  const Operator* const found = FindOperator(name);
  if (found == nullptr || (found->test == Test::kNull && name != operation)) {
    return Invalid("the condition operator {} is not supported", item::Excerpt(operation));
  }
  condition.test_ = found->test;
  condition.negated_ = found->negated;

  const std::string lower = absl::AsciiStrToLower(std::string(key));
  const auto* const known = std::ranges::find(kKeys, lower, &decltype(kKeys)::value_type::first);
  if (known != kKeys.end()) {
    condition.key_ = known->second;
  } else if (lower.starts_with(kTagKeyPrefix)) {
    condition.key_ = Key::kResourceTag;
    condition.tag_ = key.substr(kTagKeyPrefix.size());
  } else {
    return Invalid("the condition key {} is not supported", item::Excerpt(key));
  }
  const bool dates = found->test == Test::kBefore || found->test == Test::kAfter;
  if ((dates && condition.key_ != Key::kCurrentTime) ||
      (found->test == Test::kAddress && condition.key_ != Key::kSourceIp) ||
      (found->test == Test::kArn && condition.key_ != Key::kPrincipalArn)) {
    return Invalid("{} cannot test {}", operation, item::Excerpt(key));
  }

  Pattern::Syntax syntax = found->syntax;
  syntax.variables = true;
  for (const std::string& value : values) {
    ASSIGN_OR_RETURN(Operand operand, condition.ParseOperand(value, syntax));
    condition.operands_.push_back(std::move(operand));
  }
  return condition;
}

absl::StatusOr<Condition::Network> Condition::ParseNetwork(std::string_view text) {
  const size_t slash = text.find('/');
  const bool six = text.find(':') != std::string_view::npos;
  const std::string address = (six ? "" : "::ffff:") + std::string(text.substr(0, slash));
  const size_t width = six ? 128 : 32;
  size_t bits = width;
  Network network;
  if (inet_pton(AF_INET6, address.c_str(), network.address.data()) != 1 ||
      (slash != std::string_view::npos &&
       !absl::SimpleAtoi(std::string(text.substr(slash + 1)), &bits)) ||
      bits > width) {
    return Invalid("'{}' is not an address or a network such as 10.0.0.0/8", item::Excerpt(text));
  }
  network.bits = 128 - width + bits;
  return network;
}

absl::StatusOr<Condition::Operand> Condition::ParseOperand(const std::string& text,
                                                           Pattern::Syntax syntax) const {
  const auto widen = [](auto parsed) -> absl::StatusOr<Operand> {
    if (!parsed.ok()) return std::move(parsed).status();
    return Operand(*std::move(parsed));
  };
  if (test_ == Test::kAddress) return widen(ParseNetwork(text));
  if (test_ == Test::kBefore || test_ == Test::kAfter) return widen(ParseDate(text));
  if (test_ == Test::kBool || test_ == Test::kNull) {
    const std::string lower = absl::AsciiStrToLower(text);
    if (lower != "true" && lower != "false") {
      return Invalid("'{}' is neither true nor false", item::Excerpt(text));
    }
  } else if (key_ == Key::kPrincipalArn) {
    ASSIGN_OR_RETURN(const std::string own, InOwnAccount(text));
    return widen(Pattern::Parse(own, syntax));
  }
  return widen(Pattern::Parse(text, syntax));
}

bool Condition::Holds(const Request& request, bool denies) const {
  const Values values = request.values(key_, tag_);
  // Among all values, some pass a test and some fail it. On AWS the key would be absent, which
  // policies test with Null to keep out scans.
  if (values.every) return denies;
  const bool absent = values.list.empty();
  if (test_ == Test::kNull) return Accepts(absent ? "true" : "false", request);
  if (absent) {
    return if_exists_ || quantifier_ == Quantifier::kAll ||
           (quantifier_ == Quantifier::kNone && negated_);
  }
  const auto accepts = [&](const std::string& value) { return Accepts(value, request); };
  const bool any = quantifier_ == Quantifier::kAny || (quantifier_ == Quantifier::kNone && denies);
  return any ? std::ranges::any_of(values.list, accepts)
             : std::ranges::all_of(values.list, accepts);
}

bool Condition::Accepts(const std::string& value, const Request& request) const {
  for (const Operand& operand : operands_) {
    if (request.steps < 0) break;
    if (Matches(operand, value, request)) return !negated_;
  }
  return negated_;
}

bool Condition::Matches(const Operand& operand, const std::string& value,
                        const Request& request) const {
  if (const auto* pattern = std::get_if<Pattern>(&operand)) return pattern->Matches(value, request);
  // These two parse the request's value for each operand.
  request.steps -= 100;
  if (const auto* time = std::get_if<absl::Time>(&operand)) {
    const absl::StatusOr<absl::Time> now = ParseDate(value);
    return now.ok() && (test_ == Test::kBefore ? *now < *time : *now > *time);
  }
  const auto& [address, bits] = std::get<Network>(operand);
  const absl::StatusOr<Network> source = ParseNetwork(value);
  for (size_t bit = 0; source.ok() && bit < bits; ++bit) {
    if (((address.at(bit / 8) ^ source->address.at(bit / 8)) & (0x80 >> bit % 8)) != 0)
      return false;
  }
  return source.ok();
}

}  // namespace roundel::policy
