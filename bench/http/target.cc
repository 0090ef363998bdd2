#include "bench/target.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>
#include <simdjson.h>

#include <algorithm>
#include <map>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/status.h"
#include "bench/http/calls.h"
#include "bench/table_layout.h"

namespace roundel::bench {
namespace {

using Json = simdjson::simdjson_result<simdjson::dom::element>;

constexpr Duration kTablePollInterval = 100ms;

template <typename T>
T ValueOr(const Json& json, T otherwise = {}) {
  T value{};
  return json.get(value) == simdjson::SUCCESS ? value : otherwise;
}

std::string_view TextOf(const Json& json) { return ValueOr<std::string_view>(json); }

// Of each object in a list, one field's text by the object's AttributeName.
std::map<std::string_view, std::string_view> ByAttribute(const Json& list, const char* field) {
  std::map<std::string_view, std::string_view> found;
  simdjson::dom::array elements;
  if (list.get(elements) != simdjson::SUCCESS) return found;
  for (const simdjson::dom::element element : elements) {
    found[TextOf(element["AttributeName"])] = TextOf(element[field]);
  }
  return found;
}

// Names go into JSON and headers as they are.
absl::Status CheckPlain(std::string_view flag, std::string_view text) {
  const auto is_plain = [](char c) { return absl::ascii_isgraph(c) && c != '"' && c != '\\'; };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return absl::OkStatus();
  return Invalid("{} must be visible ASCII characters, without quotes or backslashes", flag);
}

class HttpTarget : public Target {
 public:
  HttpTarget(std::unique_ptr<HttpCalls> calls, size_t slots, const Access& access)
      : calls_(std::move(calls)),
        verbs_(slots),
        table_(access.table),
        workload_(access.workload),
        ordered_(access.workload.Has(Kind::kScan)),
        indexed_(access.workload.Has(Kind::kIndexedUpdate)),
        consistent_(!access.eventual) {}

  // Creates the table if it is missing, and checks through each endpoint that it can be used.
  absl::Status PrepareTable(size_t endpoints, Duration patience) {
    const std::string describe = fmt::format(R"({{"TableName":"{}"}})", table_);
    if (Call("DescribeTable", describe).error == "ResourceNotFoundException") {
      const Answer created = Call("CreateTable", CreateBody());
      // Another generator may have been quicker.
      if (!created.error.empty() && created.error != "ResourceInUseException") {
        return Aborted(created);
      }
    }
    const Instant deadline = Now() + patience;
    for (size_t usable = 0; usable < endpoints;) {
      const Answer described = Call("DescribeTable", describe);
      if (!described.error.empty()) return Aborted(described);
      RETURN_IF_ERROR(CheckKeys(response_["Table"]));
      if (TextOf(response_["Table"]["TableStatus"]) != "CREATING") {
        ++usable;
      } else if (Now() < deadline) {
        std::this_thread::sleep_for(kTablePollInterval);
      } else {
        return absl::AbortedError("it is still being created; raise --timeout");
      }
    }
    return absl::OkStatus();
  }

  void Send(Slot slot, const Request& request) override {
    verbs_[slot] = request.verb;
    body_.assign(R"({"ReturnConsumedCapacity":"TOTAL",)");
    if (request.verb != Request::Verb::kTransact)
      body_.append(R"("TableName":")").append(table_) += "\",";
    const std::string_view operation = AppendParameters(request);
    calls_->Start(slot, operation, body_ += '}');
  }

  std::optional<Answer> Receive(Instant until) override {
    const std::optional<HttpCalls::Ended> call = calls_->Next(until);
    if (!call) return std::nullopt;
    Answer answer = Parse(*call);
    if (answer.outcome != Answer::Outcome::kDone) return answer;

    const Request::Verb verb = verbs_[call->slot];
    const bool reads = verb == Request::Verb::kGet || verb == Request::Verb::kScan;
    const Json cost = verb == Request::Verb::kTransact ? response_["ConsumedCapacity"].at(0)
                                                       : response_["ConsumedCapacity"];
    (reads ? answer.read_units : answer.write_units) = ValueOr<double>(cost["CapacityUnits"]);
    if (reads && !response_["Item"].is_object() && !response_["Items"].at(0).is_object()) {
      answer.outcome = Answer::Outcome::kNoItem;
    }
    return answer;
  }

 private:
  static absl::Status Aborted(const Answer& answer) {
    return absl::AbortedError(fmt::format("{}: {}", answer.error, answer.message));
  }

  std::string KeyAttributes(uint64_t key) const {
    std::string text = fmt::format(R"("{}":{{"S":"{}"}})", kHashKey, HashKeyOf(key, ordered_));
    if (ordered_) text += fmt::format(R"(,"{}":{{"N":"{}"}})", kRangeKey, key);
    return text;
  }

  std::string ItemParameter(uint64_t key, std::string_view value) const {
    std::string keys = KeyAttributes(key);
    if (indexed_) keys += fmt::format(R"(,"{}":{{"S":"{}"}})", kIndexKey, IndexKeyOf(key));
    return fmt::format(R"("Item":{{{},"v":{{"B":"{}"}}}})", keys,
                       absl::Base64Escape({value.data(), value.size()}));
  }

  // Returns the operation's name.
  std::string_view AppendParameters(const Request& request) {
    switch (request.verb) {
      case Request::Verb::kGet:
        body_ += fmt::format(R"("ConsistentRead":{},"Key":{{{}}})", consistent_,
                             KeyAttributes(request.key));
        return "GetItem";
      case Request::Verb::kPut:
        body_ += ItemParameter(request.key, request.value);
        return "PutItem";
      case Request::Verb::kTransact:
        body_ += fmt::format(R"("TransactItems":[{{"Put":{{"TableName":"{0}",{1}}}}},)"
                             R"({{"Put":{{"TableName":"{0}",{2}}}}}])",
                             table_, ItemParameter(request.key, request.value),
                             ItemParameter(request.key + 1, request.value));
        return "TransactWriteItems";
      case Request::Verb::kScan:
        body_ += fmt::format(
            R"("ConsistentRead":{},"Limit":{},"KeyConditionExpression":"{}","ScanIndexForward":{},)"
            R"("ExpressionAttributeValues":{{":run":{{"S":"{}"}},":from":{{"N":"{}"}}}})",
            consistent_, request.length, ScanCondition(workload_), !workload_.ScansBackwards(),
            HashKeyOf(request.key, ordered_), request.key);
        return "Query";
      case Request::Verb::kAdd:
        break;
    }
    body_ += fmt::format(R"("Key":{{"{}":{{"S":"counter"}}}},)", kHashKey);
    body_ += R"("UpdateExpression":"ADD n :one","ExpressionAttributeValues":{":one":{"N":"1"}},)"
             R"("ReturnValues":"UPDATED_NEW")";
    return "UpdateItem";
  }

  std::string CreateBody() const {
    std::string types = fmt::format(R"({{"AttributeName":"{}","AttributeType":"S"}})", kHashKey);
    std::string keys = fmt::format(R"({{"AttributeName":"{}","KeyType":"HASH"}})", kHashKey);
    if (ordered_) {
      types += fmt::format(R"(,{{"AttributeName":"{}","AttributeType":"N"}})", kRangeKey);
      keys += fmt::format(R"(,{{"AttributeName":"{}","KeyType":"RANGE"}})", kRangeKey);
    }
    std::string indexes;
    if (indexed_) {
      types += fmt::format(R"(,{{"AttributeName":"{}","AttributeType":"S"}})", kIndexKey);
      indexes = fmt::format(R"(,"GlobalSecondaryIndexes":[{{"IndexName":"{}",)"
                            R"("KeySchema":[{{"AttributeName":"{}","KeyType":"HASH"}}],)"
                            R"("Projection":{{"ProjectionType":"ALL"}}}}])",
                            kIndexName, kIndexKey);
    }
    return fmt::format(R"({{"TableName":"{}","BillingMode":"PAY_PER_REQUEST",)"
                       R"("AttributeDefinitions":[{}],"KeySchema":[{}]{}}})",
                       table_, types, keys, indexes);
  }

  absl::Status CheckKeys(const Json& table) const {
    auto roles = ByAttribute(table["KeySchema"], "KeyType");
    auto types = ByAttribute(table["AttributeDefinitions"], "AttributeType");
    if (indexed_ && types[kIndexKey] != "S") return MissingIndex();
    const bool range_fits =
        ordered_ ? roles[kRangeKey] == "RANGE" && types[kRangeKey] == "N" : roles.size() == 1;
    if (range_fits && roles[kHashKey] == "HASH" && types[kHashKey] == "S") return absl::OkStatus();
    return WrongKeys(ordered_);
  }

  Answer Call(std::string_view operation, std::string_view body) {
    calls_->Start(0, operation, body);
    std::optional<HttpCalls::Ended> call;
    while (!call) call = calls_->Next(Now() + 1s);
    return Parse(*call);
  }

  // Leaves the body in response_.
  Answer Parse(const HttpCalls::Ended& call) {
    Answer answer{.slot = call.slot, .outcome = Answer::Outcome::kFailed};
    if (call.status == 0) {
      answer.error = call.timed_out ? "Timeout" : "ConnectionError";
      answer.message = call.body;
      return answer;
    }
    response_ = parser_.parse(call.body);
    if (call.status == 200 && response_.is_object()) return {.slot = call.slot};

    const std::string_view type = TextOf(response_["__type"]);
    answer.error = type.empty() ? fmt::format("Http{}", call.status)
                                : std::string(type.substr(type.find('#') + 1));
    answer.message = ValueOr(response_["message"], TextOf(response_["Message"]));
    if (type.empty()) answer.message = "the response is not DynamoDB's";
    answer.outcome = OutcomeOfError(answer.error);
    return answer;
  }

  std::unique_ptr<HttpCalls> calls_;
  std::vector<Request::Verb> verbs_;
  std::string table_;
  Workload workload_;
  bool ordered_;
  bool indexed_;
  bool consistent_;
  std::string body_;
  simdjson::dom::parser parser_;
  Json response_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> OpenHttp(const Connection& connection,
                                                 const Access& access) {
  RETURN_IF_ERROR(CheckPlain("--table", access.table));
  RETURN_IF_ERROR(CheckPlain("--access-key", connection.signing.access_key));
  RETURN_IF_ERROR(CheckPlain("--region", connection.signing.region));
  ASSIGN_OR_RETURN(std::unique_ptr<HttpCalls> calls, HttpCalls::Open(connection));
  auto target = std::make_unique<HttpTarget>(std::move(calls), connection.slots, access);
  const absl::Status status = target->PrepareTable(connection.endpoints.size(), connection.timeout);
  if (!status.ok()) {
    return WithContext(status, fmt::format("preparing the table {} at {}", access.table,
                                           absl::StrJoin(connection.endpoints, ",")));
  }
  return target;
}

}  // namespace roundel::bench
