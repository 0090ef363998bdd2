#include "policy/policy.h"

#include <gmock/gmock.h>

#include <map>
#include <random>
#include <string>

#include "base/status.h"

namespace roundel::policy {
namespace {

using testing::HasSubstr;

struct Asking {
  Verdict Of(const Policy& policy) {
    const auto values = [this](Key key, std::string_view /*tag*/) { return context[key]; };
    return policy.Evaluate({action, resource, user_name, "RKID", values, steps});
  }
  Verdict Of(const std::string& statements, Holder holder = Holder::kKey) {
    const absl::StatusOr<Policy> policy =
        Policy::Parse(R"({"Version": "2012-10-17", "Statement": [)" + statements + "]}", holder);
    EXPECT_TRUE(policy.ok()) << policy.status();
    return policy.ok() ? Of(*policy) : Verdict::kSilent;
  }
  bool Meets(const std::string& condition, const std::string& effect = "Allow") {
    return Of(R"({"Action": "*", "Resource": "*", "Effect": ")" + effect + R"(", "Condition": {)" +
              condition + "}}") != Verdict::kSilent;
  }

  std::string action = "dynamodb:GetItem";
  std::string resource = "table/orders";
  std::string user_name = "acme";
  std::map<Key, Values> context;
  int64_t steps = 1'000'000;
};

std::string Allowing(const std::string& rest) { return R"({"Effect": "Allow", )" + rest + "}"; }

TEST(Policy, MatchesActionsInAnyCaseAndResourcesInAnyAccount) {
  const auto allows = [](const std::string& rest) {
    return Asking().Of(Allowing(rest)) == Verdict::kAllow;
  };
  EXPECT_TRUE(allows(R"("Action": "DynamoDB:get*", "Resource": "*")"));
  EXPECT_TRUE(allows(R"("Action": "*", "Resource": "arn:aws-cn:dynamodb:x:9:table/orders")"));
  EXPECT_TRUE(allows(R"("Action": "*", "Resource": "arn:aws:dynamodb:*")"));
  EXPECT_TRUE(allows(R"("NotAction": "dynamodb:Scan", "NotResource": "arn:aws:s3:::*")"));
  EXPECT_FALSE(allows(R"("Action": "s3:*", "Resource": "*")"));
  EXPECT_FALSE(allows(R"("Action": "*", "Resource": "arn:aws:s3:::*")"));
  EXPECT_FALSE(allows(R"("Action": "*", "Resource": "arn:aws:dynamodb:*:*:table/Orders")"));
  EXPECT_FALSE(allows(R"("Action": "*", "Resource": "arn:aws:dynamodb:*:*:table/orders/*")"));
  EXPECT_FALSE(allows(R"("NotAction": "dynamodb:*", "Resource": "*")"));
}

TEST(Policy, ADenyWinsInEitherOrder) {
  const std::string allow = Allowing(R"("Action": "*", "Resource": "*")");
  const std::string deny = R"({"Effect": "Deny", "Action": "dynamodb:GetItem", "Resource": "*"})";
  EXPECT_EQ(Asking().Of(allow + "," + deny), Verdict::kDeny);
  EXPECT_EQ(Asking().Of(deny + "," + allow), Verdict::kDeny);
  EXPECT_EQ(Asking{.action = "dynamodb:Query"}.Of(deny + "," + allow), Verdict::kAllow);
}

TEST(Policy, AnAccountIsDeniedWholeButNeverAllowedWhole) {
  const auto verdict = [](const std::string& effect, const std::string& principal) {
    return Asking().Of(R"({"Action": "*", "Resource": "*", "Effect": ")" + effect +
                           R"(", "Principal": )" + principal + "}",
                       Holder::kResource);
  };
  EXPECT_EQ(verdict("Allow", R"("*")"), Verdict::kAllow);
  EXPECT_EQ(verdict("Allow", R"({"AWS": "arn:aws:iam::1:role/acme"})"), Verdict::kAllow);
  EXPECT_EQ(verdict("Deny", R"({"AWS": "arn:aws:iam::1:role/service-role/acme"})"), Verdict::kDeny);
  EXPECT_EQ(verdict("Allow", R"({"AWS": ["arn:aws:iam::1:user/RKID"]})"), Verdict::kAllow);
  EXPECT_EQ(verdict("Allow", R"({"AWS": "arn:aws:iam::1:user/other"})"), Verdict::kSilent);
  EXPECT_EQ(verdict("Allow", R"({"AWS": "arn:aws:iam::1:root"})"), Verdict::kSilent);
  EXPECT_EQ(verdict("Allow", R"({"Service": "lambda.amazonaws.com"})"), Verdict::kSilent);
  EXPECT_EQ(verdict("Deny", R"({"AWS": "111122223333"})"), Verdict::kDeny);
}

TEST(Condition, TreatsAMissingKeyAsIamDoes) {
  const std::map<std::string, bool> expected = {
      {"StringEquals", false},
      {"StringNotEquals", true},
      {"StringEqualsIfExists", true},
      {"ForAllValues:StringEquals", true},
      {"ForAnyValue:StringEquals", false},
      {"ForAnyValue:StringNotEquals", false},
  };
  for (const auto& [operation, holds] : expected) {
    EXPECT_EQ(Asking().Meets('"' + operation + R"(": {"dynamodb:Select": "x"})"), holds)
        << operation;
  }
  EXPECT_TRUE(Asking().Meets(R"("Null": {"dynamodb:Select": true})"));
  EXPECT_FALSE(Asking().Meets(R"("Null": {"dynamodb:Select": "false"})"));
}

TEST(Condition, QuantifiesOverSeveralValues) {
  Asking asking{.context = {{Key::kAttributes, {.list = {"a", "b"}}}}};
  EXPECT_TRUE(asking.Meets(R"("ForAllValues:StringEquals": {"dynamodb:attributes": ["b", "a"]})"));
  EXPECT_FALSE(asking.Meets(R"("ForAllValues:StringEquals": {"dynamodb:Attributes": "a"})"));
  EXPECT_TRUE(asking.Meets(R"("ForAnyValue:StringEquals": {"dynamodb:Attributes": "a"})"));
  EXPECT_FALSE(asking.Meets(R"("ForAllValues:StringNotLike": {"dynamodb:Attributes": "b*"})"));
  const std::string unquantified = R"("StringEquals": {"dynamodb:Attributes": "a"})";
  EXPECT_FALSE(asking.Meets(unquantified));
  EXPECT_TRUE(asking.Meets(unquantified, "Deny"));
}

TEST(Condition, EveryValueMeetsEachDenyAndNoAllow) {
  Asking scan{.context = {{Key::kLeadingKeys, {.every = true}}}};
  for (const std::string operation :
       {"ForAllValues:StringEquals", "ForAnyValue:StringLike", "StringNotEqualsIfExists"}) {
    const std::string condition = '"' + operation + R"(": {"dynamodb:LeadingKeys": "a"})";
    EXPECT_FALSE(scan.Meets(condition)) << operation;
    EXPECT_TRUE(scan.Meets(condition, "Deny")) << operation;
  }
}

TEST(Condition, NullKeepsOutAScanAsOnAws) {
  Asking scan{.context = {{Key::kLeadingKeys, {.every = true}}}};
  EXPECT_FALSE(scan.Meets(R"("Null": {"dynamodb:LeadingKeys": false})"));
  EXPECT_TRUE(scan.Meets(R"("Null": {"dynamodb:LeadingKeys": true})", "Deny"));
}

TEST(Policy, SkipsStatementsForOtherServices) {
  const std::string rest =
      R"(, "Resource": "*", "Condition": {"StringEquals": {"kms:ViaService": "x"}})";
  EXPECT_EQ(Asking().Of(Allowing(R"("Action": "kms:Decrypt")" + rest)), Verdict::kSilent);
  const std::string mixed = Allowing(R"("Action": ["kms:Decrypt", "Dyn*:*"])" + rest);
  EXPECT_FALSE(Policy::Parse(R"({"Statement": )" + mixed + "}", Holder::kKey).ok());
}

TEST(Condition, AVariableIsNeverAWildcard) {
  const auto meets = [](const std::string& name, const std::string& key) {
    return Asking{.user_name = name, .context = {{Key::kLeadingKeys, {.list = {key}}}}}.Meets(
        R"("StringLike": {"dynamodb:LeadingKeys": "${aws:username}#${?}*"})");
  };
  EXPECT_TRUE(meets("acme", "acme#?7"));
  EXPECT_TRUE(meets("*", "*#?"));
  EXPECT_FALSE(meets("*", "acme#?7"));
  EXPECT_FALSE(meets("acme", "acme#77"));
  EXPECT_FALSE(meets("", "#?"));
}

TEST(Condition, ComparesAddressesTimesAndArns) {
  Asking asking{.context = {{Key::kSourceIp, {.list = {"10.1.130.3"}}},
                            {Key::kCurrentTime, {.list = {"2027-03-01T00:00:00Z"}}},
                            {Key::kPrincipalArn, {.list = {"arn:aws:iam::123456789012:user/a"}}}}};
  EXPECT_TRUE(asking.Meets(R"("IpAddress": {"aws:SourceIp": ["::1", "10.1.128.0/17"]})"));
  EXPECT_FALSE(asking.Meets(R"("IpAddress": {"aws:SourceIp": ["fd00::/8", "10.1.0.0/17"]})"));
  EXPECT_FALSE(asking.Meets(R"("NotIpAddress": {"aws:SourceIp": "10.1.130.3"})"));
  EXPECT_TRUE(asking.Meets(R"("DateLessThanEquals": {"aws:CurrentTime": "2027-03-01"})"));
  EXPECT_FALSE(asking.Meets(R"("DateLessThan": {"aws:CurrentTime": "2027-03-01T01:00:00+01:00"})"));
  EXPECT_TRUE(asking.Meets(R"("ArnEquals": {"aws:PrincipalArn": "arn:aws:iam::9:role/team/a"})"));
  EXPECT_TRUE(asking.Meets(R"("ArnNotLike": {"aws:PrincipalArn": "arn:aws:iam::9:role/b*"})"));
}

TEST(Policy, DeniesARequestThatUsesUpItsSteps) {
  Asking asking{.context = {{Key::kAttributes, {.list = {std::string(100'000, 'a')}}}}};
  const std::string statement = Allowing(
      R"("Action": "*", "Resource": "*", "Condition": {"StringNotLike": {"dynamodb:Attributes": "*)" +
      std::string(10'000, 'a') + R"(b"}})");
  EXPECT_EQ(asking.Of(statement), Verdict::kDeny);
  EXPECT_GT(asking.steps, -10);
}

TEST(Policy, RefusesWhatItDoesNotImplement) {
  const std::string usual = R"("Effect": "Deny", "Action": "*", "Resource": "*")";
  const auto with = [&](const std::string& more) {
    return R"({"Version": "2012-10-17", "Statement": {)" + usual + "," + more + "}}";
  };
  const std::map<std::string, std::string> refusals = {
      {"{", "not JSON"},
      {"[]", "must be an object"},
      {std::string(kMaxDocumentBytes + 1, ' '), "may have 20480"},
      {R"({"Statement": []})", "empty list"},
      {R"({"Version": "2020", "Statement": {)" + usual + "}}", "Version"},
      {R"({"Statement": {"Sid": "${aws:userid}", )" + usual + "}}", "variables need"},
      {with(R"("Effect": "Allow")"), "Effect appears twice"},
      {with(R"("NotAction": "*")"), "either Action or NotAction"},
      {with(R"("NotPrincipal": "*")"), "NotPrincipal is not supported"},
      {with(R"("Principal": "*")"), "has no Principal"},
      {with(R"("Condition": {"NumericEquals": {"aws:userid": 1}})"), "NumericEquals"},
      {with(R"("Condition": {"NullIfExists": {"aws:userid": true}})"), "NullIfExists"},
      {with(R"("Condition": {"StringEquals": {"aws:SourceVpc": "v"}})"), "aws:SourceVpc"},
      {with(R"("Condition": {"StringEquals": {"aws:userid": "${x:y}"}})"), "${x:y}"},
      {with(R"("Condition": {"Bool": {"aws:SecureTransport": "no"}})"), "neither true nor false"},
      {with(R"("Condition": {"IpAddress": {"aws:SourceIp": "10.0.0.0/33"}})"), "a network"},
      {with(R"("Condition": {"IpAddress": {"aws:userid": "::1"}})"), "cannot test"},
      {R"({"Statement": {"Effect": "Deny", "Action": "*", "Resource": "orders"}})", "an ARN"},
  };
  for (const auto& [document, message] : refusals) {
    EXPECT_THAT(MessageOf(Policy::Parse(document, Holder::kKey).status()), HasSubstr(message));
    EXPECT_EQ(Asking().Of(Policy::Load(document, Holder::kKey)), Verdict::kDeny);
  }
}

bool MatchesByDefinition(std::u32string_view pattern, std::u32string_view text) {
  if (pattern.empty()) return text.empty();
  if (pattern[0] == '*' && MatchesByDefinition(pattern.substr(1), text)) return true;
  if (text.empty()) return false;
  if (pattern[0] == '*') return MatchesByDefinition(pattern, text.substr(1));
  return (pattern[0] == '?' || pattern[0] == text[0]) &&
         MatchesByDefinition(pattern.substr(1), text.substr(1));
}

TEST(Pattern, AgreesWithTheDefinition) {
  std::mt19937 random(1);
  const std::vector<std::pair<char32_t, std::string>> alphabet = {
      {'a', "a"}, {'b', "b"}, {U'€', "€"}, {'*', "*"}, {'?', "?"}};
  const auto draw = [&](size_t letters) {
    std::pair<std::u32string, std::string> text;
    for (size_t left = random() % 7; left > 0; --left) {
      const auto& [character, bytes] = alphabet[random() % letters];
      text.first += character;
      text.second += bytes;
    }
    return text;
  };
  const auto none = [](Key /*key*/, std::string_view /*tag*/) { return Values(); };
  int matches = 0;
  for (int round = 0; round < 20'000; ++round) {
    const auto pattern = draw(5);
    const auto text = draw(3);
    int64_t steps = 1000;
    const bool found = Pattern::Parse(pattern.second, {.wildcards = true})
                           ->Matches(text.second, {.values = none, .steps = steps});
    ASSERT_EQ(found, MatchesByDefinition(pattern.first, text.first))
        << pattern.second << " on " << text.second;
    matches += found ? 1 : 0;
  }
  EXPECT_GT(matches, 1000);
}

}  // namespace
}  // namespace roundel::policy
