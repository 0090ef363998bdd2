#include "transfer/dynamodb_client.h"

#include <zlib.h>

#include <optional>

#include "base/status.h"
#include "item/messages.h"
#include "router/dynamodb/reader.h"

namespace roundel::transfer {
namespace {

// A page is a megabyte of items, which may take forty as JSON.
constexpr size_t kMaxDynamoDbAnswerBytes = size_t{64} << 20;

bool HasRightCrc32(const HttpResponse& response) {
  const std::optional<std::string_view> stated = response.headers.Find("x-amz-crc32");
  const auto* bytes = reinterpret_cast<const Bytef*>(response.body.data());
  return !stated || std::to_string(crc32_z(0, bytes, response.body.size())) == *stated;
}

struct DynamoDbRefusal {
  std::string name;
  std::string message;
};

DynamoDbRefusal ReadDynamoDbRefusal(const HttpResponse& response) {
  const router::dynamodb::Reader reader(response.body);
  const router::dynamodb::Field& root = reader.root();
  const std::optional<std::string_view> type = root["__type"].String();
  if (!type) return {fmt::format("HTTP status {}", response.status), item::Excerpt(response.body)};
  const std::string_view message =
      root["message"].String().value_or(root["Message"].String().value_or(""));
  // AWS's complaint about a signature goes on to quote the request, with its session token.
  return {item::Excerpt(type->substr(type->rfind('#') + 1)),
          fmt::format("{:.500}", message.substr(0, message.find('\n')))};
}

HttpVerdict JudgeDynamoDbAnswer(const HttpResponse& response) {
  if (!HasRightCrc32(response)) {
    return {absl::UnavailableError("an answer does not match its checksum"), Setback::kOutage};
  }
  if (response.status == 200) return {};
  const auto [name, message] = ReadDynamoDbRefusal(response);
  const std::string text = name + ": " + message;
  if (name == "ResourceNotFoundException") return {absl::NotFoundError(text)};
  if (name == "TrimmedDataAccessException") return {absl::OutOfRangeError(text)};
  if (name == "ExpiredIteratorException") return {absl::AbortedError(text)};
  // The second is how a stream throttles its readers.
  if (IsThrottling(name) || name == "LimitExceededException") {
    return {absl::UnknownError(text), Setback::kThrottled};
  }
  const Setback setback = SetbackOfHttpStatus(response.status);
  return {.status =
              setback == Setback::kOutage ? absl::UnavailableError(text) : absl::UnknownError(text),
          .setback = setback,
          .key_expired = name.starts_with("ExpiredToken")};
}

}  // namespace

absl::StatusOr<std::string> DynamoDbClient::Call(std::string_view target,
                                                 const std::string& request,
                                                 const std::stop_token& stop) {
  const HttpRequest call{.method = "POST",
                         .headers = {{"content-type", "application/x-amz-json-1.0"},
                                     {"x-amz-target", std::string(target)}},
                         .body = request,
                         .max_response_bytes = kMaxDynamoDbAnswerBytes};
  ASSIGN_OR_RETURN(HttpResponse response, http_.Call(call, JudgeDynamoDbAnswer, stop));
  is_roundel_ = response.headers.Find("server") == "Roundel";
  return std::move(response.body);
}

absl::Status DynamoDbClient::Check(const router::dynamodb::Reader& answer) const {
  if (answer.status().ok()) return absl::OkStatus();
  return WithContext(answer.status(), url() + " does not answer as DynamoDB");
}

}  // namespace roundel::transfer
