#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <string_view>

#include "transfer/http_client.h"

namespace roundel::transfer {

struct DynamoDbEndpoint {
  Origin origin;
  std::string region;
  net::http::Credentials credentials;
  // Empty unless the credentials are temporary.
  std::string session_token;
  // Empty for the system's authorities.
  std::string ca_file;
  Backoff::Policy patience;
};

// Calls DynamoDB's HTTP API over one connection. For one thread.
class DynamoDbClient {
 public:
  explicit DynamoDbClient(const DynamoDbEndpoint& endpoint);

  // Takes and gives JSON. The operation must be one that can be repeated.
  absl::StatusOr<std::string> Call(std::string_view operation, const std::string& request,
                                   const std::stop_token& stop);

 private:
  struct Attempt {
    absl::StatusOr<std::string> body;
    Setback setback = Setback::kFinal;
  };

  net::http::Headers SignedHeaders(std::string_view operation, const std::string& request);
  Attempt Send(std::string_view operation, const std::string& request);

  const DynamoDbEndpoint& endpoint_;
  net::http::Signer signer_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace roundel::transfer
