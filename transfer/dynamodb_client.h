#pragma once

#include <absl/status/statusor.h>

#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "transfer/http_client.h"

namespace roundel::router::dynamodb {
class Reader;
}  // namespace roundel::router::dynamodb

namespace roundel::transfer {

// Calls the HTTP API of DynamoDB or of DynamoDB Streams over one connection. For one thread at a
// time.
class DynamoDbClient {
 public:
  explicit DynamoDbClient(AwsEndpoint endpoint) : http_(std::move(endpoint)) {}

  // Takes and gives JSON. `target` is as in "DynamoDB_20120810.Scan", and the operation must be one
  // that can be repeated. The errors that callers tell apart are NotFound, OutOfRange for trimmed
  // records, Aborted for an expired iterator, and Unavailable for an outage.
  absl::StatusOr<std::string> Call(std::string_view target, const std::string& request,
                                   const std::stop_token& stop);
  // Fails if what was read from `answer` was missing or of a wrong type.
  absl::Status Check(const router::dynamodb::Reader& answer) const;

  std::string url() const { return http_.endpoint().origin.url(); }
  // Whether the last answer came from a Roundel, which promises more of its streams than AWS does.
  bool is_roundel() const { return is_roundel_; }

 private:
  HttpClient http_;
  bool is_roundel_ = false;
};

}  // namespace roundel::transfer
