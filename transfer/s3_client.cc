#include "transfer/s3_client.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <condition_variable>
#include <stop_token>
#include <thread>
#include <utility>

#include "base/status.h"

namespace roundel::transfer {
namespace {

constexpr Duration kKeepGoingInterval = 500ms;

std::string S3Encoded(std::string_view text, std::string_view also_plain = "") {
  std::string out;
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.' || c == '~' ||
        also_plain.find(c) != std::string_view::npos) {
      out += c;
    } else {
      out += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return out;
}

std::string S3TargetOf(const S3Request& request, const std::string& bucket_path) {
  std::string target = bucket_path;
  if (!request.key.empty() || target.empty()) target += '/' + S3Encoded(request.key, "/");
  char separator = '?';
  for (const auto& [name, value] : request.query) {
    target += fmt::format("{}{}={}", std::exchange(separator, '&'), name, S3Encoded(value));
  }
  return target;
}

// `roundel env` sets AWS_ENDPOINT_URL, which then applies to every service.
HttpVerdict NotS3(const HttpResponse& response) {
  return {absl::FailedPreconditionError(
      fmt::format("its answer, with HTTP status {}, is not S3's. If this is Roundel's or "
                  "DynamoDB's address, name the S3 server in AWS_ENDPOINT_URL_S3",
                  response.status))};
}

absl::StatusCode CodeOfS3Error(std::string_view code, int http_status) {
  if (code == "NoSuchKey" || code == "NoSuchUpload") return absl::StatusCode::kNotFound;
  if (http_status == 416) return absl::StatusCode::kOutOfRange;
  if (http_status == 412) return absl::StatusCode::kAborted;
  if (http_status == 403) return absl::StatusCode::kPermissionDenied;
  return absl::StatusCode::kFailedPrecondition;
}

// Of a response that is not the one that was hoped for.
HttpVerdict S3Refusal(const HttpResponse& response, const std::string& region) {
  const absl::StatusOr<XmlElement> error = ParseXml(response.body);
  const std::string code = error.ok() && error->name == "Error" ? error->TextOf("Code") : "";
  // An upload's completion can fail after its status of 200 has been sent.
  const bool passing = SetbackOfHttpStatus(response.status) != Setback::kFinal ||
                       code == "InternalError" || code == "SlowDown" || code == "RequestTimeout";
  if (code.empty()) {
    const std::string bare = fmt::format("HTTP status {}", response.status);
    if (passing) return {absl::UnavailableError(bare), Setback::kOutage};
    // Some servers answer a condition or a range that they cannot meet with no body.
    if (response.status != 412 && response.status != 416) return NotS3(response);
    return {absl::Status(CodeOfS3Error(code, response.status), bare)};
  }
  // The other elements can quote the request, with its session token.
  std::string message = fmt::format("{:.60}: {:.300}", code, error->TextOf("Message"));
  if (passing) return {absl::UnavailableError(message), Setback::kOutage};
  const std::string its_region(
      response.headers.Find("x-amz-bucket-region").value_or(error->TextOf("Region")));
  if (!its_region.empty() && its_region != region) {
    message += fmt::format("; set AWS_REGION to {:.60}", its_region);
  }
  return {.status = {CodeOfS3Error(code, response.status), message},
          .key_expired = code == "ExpiredToken" || code == "TokenRefreshRequired"};
}

// While it lasts, it asks `keep_going` at intervals, and requests a stop if that fails.
class KeepGoingWatch {
 public:
  explicit KeepGoingWatch(const std::function<absl::Status()>& keep_going) {
    if (!keep_going) return;
    thread_ = std::jthread([this, &keep_going](const std::stop_token& done) {
      std::mutex mutex;
      std::condition_variable_any woken;
      std::unique_lock lock(mutex);
      while (reason_.ok()) {
        if (woken.wait_for(lock, done, kKeepGoingInterval, [&] { return done.stop_requested(); })) {
          return;
        }
        reason_ = keep_going();
      }
      stop_.request_stop();
    });
  }

  std::stop_token token() const { return stop_.get_token(); }
  // Why it requested a stop, if it did.
  absl::Status End() {
    thread_ = {};
    return reason_;
  }

 private:
  std::stop_source stop_;
  absl::Status reason_;
  std::jthread thread_;
};

bool FitsInHostName(std::string_view bucket) {
  return std::ranges::all_of(
      bucket, [](char c) { return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '-'; });
}

}  // namespace

absl::StatusOr<std::unique_ptr<S3Client>> S3Client::For(const std::string& bucket,
                                                        StorageOptions options) {
  ASSIGN_OR_RETURN(const AwsProfile profile, AwsProfile::Read());
  AwsEndpoint endpoint{.region = profile.Region(),
                       .service = "s3",
                       .ca_file = profile.CaBundle(),
                       .patience = {.retry = options.retry, .timeout = options.patience}};
  if (endpoint.region.empty()) endpoint.region = "us-east-1";
  ASSIGN_OR_RETURN(endpoint.credentials, AwsCredentials::Find());

  const std::string named = profile.EndpointUrl("s3");
  if (named.empty() && !FitsInHostName(endpoint.region)) {
    return Invalid("'{:.60}' is not one of AWS's regions", endpoint.region);
  }
  const absl::StatusOr<Origin> origin =
      Origin::Parse(named.empty() ? fmt::format("https://s3.{}.amazonaws.com{}", endpoint.region,
                                                endpoint.region.starts_with("cn-") ? ".cn" : "")
                                  : named);
  RETURN_IF_ERROR(WithContext(origin.status(), "the endpoint of S3"));
  endpoint.origin = *origin;

  // Another server seldom has a host name for each bucket.
  const std::string style = profile.Setting("s3.addressing_style");
  const bool in_host =
      FitsInHostName(bucket) && (style == "virtual" || (style != "path" && named.empty()));
  if (in_host) endpoint.origin.authority = bucket + '.' + origin->authority;
  return std::make_unique<S3Client>(std::move(endpoint), in_host ? "" : '/' + bucket,
                                    std::move(options));
}

S3Client::S3Client(AwsEndpoint endpoint, std::string bucket_path, StorageOptions options)
    : endpoint_(std::move(endpoint)),
      bucket_path_(std::move(bucket_path)),
      options_(std::move(options)) {}

absl::StatusOr<HttpResponse> S3Client::Call(const S3Request& request) {
  return Send(request, [this](const HttpResponse& response) {
    const bool tagged = response.status / 100 == 2 && response.headers.Find("etag");
    return tagged || response.status == 204 ? HttpVerdict() : S3Refusal(response, endpoint_.region);
  });
}

absl::StatusOr<XmlElement> S3Client::CallForXml(const S3Request& request, std::string_view root) {
  absl::StatusOr<XmlElement> answer;
  const auto judge = [&](const HttpResponse& response) {
    answer = ParseXml(response.body);
    const bool hoped_for = response.status == 200 && answer.ok() && answer->name == root;
    return hoped_for ? HttpVerdict() : S3Refusal(response, endpoint_.region);
  };
  RETURN_IF_ERROR(Send(request, judge).status());
  return answer;
}

std::unique_ptr<HttpClient> S3Client::TakeConnection() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return std::make_unique<HttpClient>(endpoint_);
  std::unique_ptr<HttpClient> connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

absl::StatusOr<HttpResponse> S3Client::Send(const S3Request& request,
                                            const HttpClient::Judge& judge) {
  const HttpRequest http{.method = request.method,
                         .target = S3TargetOf(request, bucket_path_),
                         .headers = request.headers,
                         .body = request.body,
                         .max_response_bytes = request.max_response_bytes};
  KeepGoingWatch watch(options_.keep_going);
  absl::StatusOr<HttpResponse> response;
  if (down_) {
    AwsEndpoint impatient = endpoint_;
    impatient.patience.retry = false;
    response = HttpClient(std::move(impatient)).Call(http, judge, watch.token());
  } else {
    std::unique_ptr<HttpClient> connection = TakeConnection();
    response = connection->Call(http, judge, watch.token());
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(connection));
  }
  down_ = absl::IsUnavailable(response.status());
  absl::Status stopped = watch.End();
  if (!response.ok() && !stopped.ok()) return stopped;
  return response;
}

}  // namespace roundel::transfer
