#include "transfer/dynamodb_client.h"

#include <absl/strings/ascii.h>
#include <curl/curl.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/status.h"
#include "item/messages.h"
#include "router/dynamodb/reader.h"

namespace roundel::transfer {
namespace {

// A page is a megabyte of items, which may take forty as JSON.
constexpr size_t kMaxResponseBytes = size_t{64} << 20;

size_t Collect(char* bytes, size_t /*one*/, size_t count, void* destination) {
  auto& body = *static_cast<std::string*>(destination);
  if (body.size() + count > kMaxResponseBytes) return 0;
  body.append(bytes, count);
  return count;
}

bool MayPass(CURLcode failure) {
  return failure == CURLE_COULDNT_CONNECT || failure == CURLE_COULDNT_RESOLVE_HOST ||
         failure == CURLE_OPERATION_TIMEDOUT || failure == CURLE_SEND_ERROR ||
         failure == CURLE_RECV_ERROR || failure == CURLE_GOT_NOTHING ||
         failure == CURLE_PARTIAL_FILE;
}

bool HasRightChecksum(CURL* curl, const std::string& body) {
  curl_header* stated = nullptr;
  if (curl_easy_header(curl, "x-amz-crc32", 0, CURLH_HEADER, -1, &stated) != CURLHE_OK) return true;
  return std::to_string(crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size())) ==
         stated->value;
}

struct Refusal {
  std::string name;
  std::string message;
};

Refusal ReadRefusal(long http_status, const std::string& body) {
  const router::dynamodb::Reader reader(body);
  const router::dynamodb::Field& root = reader.root();
  const std::optional<std::string_view> type = root["__type"].String();
  if (!type) return {fmt::format("HTTP status {}", http_status), item::Excerpt(body)};
  const std::string_view message =
      root["message"].String().value_or(root["Message"].String().value_or(""));
  // AWS's complaint about a signature goes on to quote the request, with its session token.
  return {item::Excerpt(type->substr(type->rfind('#') + 1)),
          fmt::format("{:.500}", message.substr(0, message.find('\n')))};
}

}  // namespace

DynamoDbClient::DynamoDbClient(const DynamoDbEndpoint& endpoint)
    : endpoint_(endpoint),
      signer_(endpoint.credentials.secret_key),
      curl_(curl_easy_init(), curl_easy_cleanup) {
  CURL* curl = curl_.get();
  const long timeout = std::chrono::ceil<std::chrono::seconds>(endpoint.patience.timeout).count();
  curl_easy_setopt(curl, CURLOPT_URL, (endpoint.origin.url() + "/").c_str());
  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, timeout);
  // A slow link is no failure, but a silent one is.
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, timeout);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Collect);
  if (!endpoint.ca_file.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, endpoint.ca_file.c_str());
    curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
  }
}

absl::StatusOr<std::string> DynamoDbClient::Call(std::string_view operation,
                                                 const std::string& request,
                                                 const std::stop_token& stop) {
  for (Backoff backoff(endpoint_.patience, stop);;) {
    Attempt attempt = Send(operation, request);
    if (attempt.body.ok()) return std::move(attempt.body);
    if (!backoff.Wait(attempt.setback)) {
      return WithContext(attempt.body.status(), endpoint_.origin.url());
    }
  }
}

net::http::Headers DynamoDbClient::SignedHeaders(std::string_view operation,
                                                 const std::string& request) {
  const std::string timestamp = net::http::FormatTimestamp(
      std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()));
  net::http::Message message{.method = "POST", .target = "/"};
  std::string names;
  const auto add = [&](std::string_view name, std::string_view value) {
    message.headers.Add(name, value);
    names.append(names.empty() ? "" : ";").append(name);
  };
  // In the order of their names.
  add("content-type", "application/x-amz-json-1.0");
  add("host", endpoint_.origin.authority);
  add("x-amz-date", timestamp);
  if (!endpoint_.session_token.empty()) add("x-amz-security-token", endpoint_.session_token);
  add("x-amz-target", fmt::format("DynamoDB_20120810.{}", operation));

  const std::string scope =
      fmt::format("{}/{}/dynamodb/{}", timestamp.substr(0, timestamp.find('T')), endpoint_.region,
                  net::http::kScopeTerminator);
  const net::http::Digest::Hex signature =
      signer_.Sign(message, net::http::Sha256(request), {timestamp, scope, names});
  message.headers.Add("authorization",
                      fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}",
                                  net::http::kSigningAlgorithm, endpoint_.credentials.access_key,
                                  scope, names, signature.view()));
  return std::move(message.headers);
}

DynamoDbClient::Attempt DynamoDbClient::Send(std::string_view operation,
                                             const std::string& request) {
  const net::http::Headers headers = SignedHeaders(operation, request);
  curl_slist* lines = nullptr;
  for (size_t i = 0; i < headers.size(); ++i) {
    const std::string line = fmt::format("{}: {}", headers[i].name, headers[i].value);
    lines = curl_slist_append(lines, line.c_str());
  }
  CURL* curl = curl_.get();
  std::string body;
  std::array<char, CURL_ERROR_SIZE> cause{};
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, lines);
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause.data());
  const CURLcode result = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);
  curl_slist_free_all(lines);

  if (result == CURLE_WRITE_ERROR) {
    return {Invalid("an answer takes over {} MB", kMaxResponseBytes >> 20)};
  }
  if (result != CURLE_OK) {
    const char* advice =
        result == CURLE_PEER_FAILED_VERIFICATION ? "; --source-ca names an authority to trust" : "";
    return {absl::UnavailableError(fmt::format(
                "{}{}", cause[0] == '\0' ? curl_easy_strerror(result) : cause.data(), advice)),
            MayPass(result) ? Setback::kOutage : Setback::kFinal};
  }
  if (!HasRightChecksum(curl, body)) {
    return {absl::DataLossError("an answer does not match its checksum"), Setback::kOutage};
  }
  long http_status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &http_status);
  if (http_status == 200) return {std::move(body)};

  const Refusal refusal = ReadRefusal(http_status, body);
  const absl::Status status = absl::UnknownError(refusal.name + ": " + refusal.message);
  if (http_status == 429 || IsThrottling(refusal.name)) {
    return {status, Setback::kThrottled};
  }
  return {status, http_status >= 500 ? Setback::kOutage : Setback::kFinal};
}

}  // namespace roundel::transfer
