#include <gmock/gmock.h>

#include <string>
#include <utility>
#include <vector>

#include "trigger/event.h"
#include "trigger/filter.h"

namespace roundel::trigger {
namespace {

constexpr std::string_view kRecord = R"({"eventName": "MODIFY", "dynamodb": {"SizeBytes": 40,
  "NewImage": {"city": {"S": "Oslo"}, "price": {"N": "5"}, "paid": {"BOOL": true},
               "a.b": {"S": ""}, "tags": {"SS": ["red", "new"]}, "parts": {"L": [{"S": "x"}]}}}})";

std::string OnImage(const std::string& part) { return R"({"dynamodb":{"NewImage":)" + part + "}}"; }
std::string OnCity(const std::string& list) { return OnImage(R"({"city":{"S":)" + list + "}}"); }

TEST(Filter, MatchesAsLambdaDoes) {
  const std::vector<std::pair<std::string, bool>> cases = {
      {R"({"eventName": ["INSERT", "MODIFY"]})", true},
      {R"({"eventName": ["MODIFY"], "awsRegion": ["x"]})", false},
      {R"({"eventName": [null]})", false},
      {R"({"$or": [{"eventName": ["INSERT"]}, {"dynamodb": {"SizeBytes": [40.0]}}]})", true},
      {R"({"$or": [{"eventName": ["INSERT"]}, {"eventName": ["REMOVE"]}]})", false},
      {R"({"dynamodb": {"SizeBytes": [{"numeric": [">", 0, "<=", 40]}]}})", true},
      {R"({"dynamodb": {"SizeBytes": [{"numeric": ["<", 40]}]}})", false},
      {R"({"dynamodb": {"SizeBytes": [{"numeric": ["=", 41]}]}})", false},
      {R"({"dynamodb.NewImage.city.S": ["Oslo"]})", true},
      {R"({"userIdentity": {"type": [{"exists": false}]}})", true},
      {OnCity(R"(["oslo"])"), false},
      {OnCity(R"([{"equals-ignore-case": "OSLO"}])"), true},
      {OnCity(R"([{"prefix": "Os"}])"), true},
      {OnCity(R"([{"prefix": "lo"}])"), false},
      {OnCity(R"([{"suffix": {"equals-ignore-case": "LO"}}])"), true},
      {OnCity(R"([{"anything-but": ["Rome", "Oslo"]}])"), false},
      {OnCity(R"([{"anything-but": "Rome"}])"), true},
      {OnCity(R"([{"anything-but": {"prefix": "O"}}])"), false},
      {OnCity(R"([{"exists": true}])"), true},
      {OnCity(R"([{"exists": false}])"), false},
      {OnImage(R"({"cit": {"S": [{"exists": true}]}})"), false},
      {OnImage(R"({"city": [{"exists": true}]})"), false},
      {OnImage(R"({"absent": {"S": [{"anything-but": "x"}]}})"), false},
      {OnImage(R"({"price": {"N": ["5"]}, "paid": {"BOOL": [true]}})"), true},
      {OnImage(R"({"paid": {"BOOL": [false]}})"), false},
      {OnImage(R"({"a.b": {"S": [""]}})"), true},
      {OnImage(R"({"tags": {"SS": ["new"]}, "parts": {"L": {"S": ["x"]}}})"), true},
  };
  for (const auto& [pattern, matches] : cases) {
    const absl::StatusOr<Filter> filter = Filter::Parse(pattern);
    ASSERT_EQ(filter.status(), absl::OkStatus()) << pattern;
    EXPECT_EQ(filter->Matches(kRecord), matches) << pattern;
  }
}

TEST(Filter, RefusesWhatWouldSilentlySkipRecords) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"eventName", "is JSON"},
      {"{}", "at least one member"},
      {R"({"eventName": "INSERT"})", "eventName: expected an object or a list"},
      {R"({"eventName": []})", "empty"},
      {R"({"eventName": ["a"], "eventName": ["b"]})", "named twice"},
      {R"({"NewImage": {"id": {"S": ["a"]}}})", "no field 'NewImage'"},
      {R"({"$or": [{"eventName": ["a"]}]})", "at least two"},
      {OnImage(R"({"price": {"N": [{"numeric": [">", 1]}]}})"), "never match"},
      {OnImage(R"({"price": {"N": [5]}})"), "never match"},
      {OnCity(R"([{"numeric": ["!=", 1]}])"), "comparisons"},
      {OnCity(R"([{"wildcard": "O*"}])"), "'wildcard' is not supported"},
      {OnCity(R"([{"prefix": "a", "suffix": "b"}])"), "one member"},
      {OnCity(R"([{"equals-ignore-case": "Tromsø"}])"), "beyond ASCII"},
      {OnCity("[\"" + std::string(kMaxPatternCharacters, 'a') + "\"]"), "at most 4096"},
  };
  for (const auto& [pattern, cause] : cases) {
    EXPECT_THAT(Filter::Parse(pattern).status().ToString(), testing::HasSubstr(cause)) << pattern;
  }
}

TEST(Answer, LeavesTheRecordsBeforeTheFirstFailureHandled) {
  const std::vector<Record> batch = {{.sequence = 7}, {.sequence = 9}, {.sequence = 12}};
  const std::string nine = R"({"itemIdentifier": "100000000000000000009"})";
  const std::string twelve = R"({"itemIdentifier": "100000000000000000012"})";
  const auto failing = [](const std::string& list) {
    return R"({"batchItemFailures": )" + list + "}";
  };
  constexpr size_t kUnclear = 99;
  const std::vector<std::pair<std::string, size_t>> cases = {
      {"", 3},
      {"null", 3},
      {"done", 3},
      {failing("[]"), 3},
      {failing("null"), 3},
      {R"({"note": "batchItemFailures"})", 3},
      {failing("[\n" + twelve + ",\n" + nine + "]"), 1},
      {"a line of log\n" + failing("[" + twelve + "]") + "\n\n", 2},
      {failing("[" + twelve + "]") + "\n{\"level\": \"INFO\"}", kUnclear},
      {"{'batchItemFailures': []}", kUnclear},
      {failing("true"), kUnclear},
      {failing(R"([{"itemIdentifier": ""}])"), kUnclear},
      {failing(R"([{"itemIdentifier": null}])"), kUnclear},
      {failing(R"([{"itemIdentifer": "100000000000000000009"}])"), kUnclear},
      {failing(R"([{"itemIdentifier": "100000000000000000008"}])"), kUnclear},
  };
  for (const auto& [answer, handled] : cases) {
    EXPECT_EQ(CountHandled(answer, batch).value_or(kUnclear), handled) << answer;
  }
}

}  // namespace
}  // namespace roundel::trigger
