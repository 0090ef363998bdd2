// Signed requests to one of AWS's services, or to a server that speaks as one.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "net/http/sigv4.h"
#include "transfer/aws_credentials.h"
#include "transfer/backoff.h"

namespace roundel::transfer {

// An http or https URL without a path.
struct Origin {
  static absl::StatusOr<Origin> Parse(std::string_view url);
  std::string url() const { return scheme + "://" + authority; }

  std::string scheme;
  // HOST or HOST:PORT.
  std::string authority;
};

struct AwsEndpoint {
  Origin origin;
  // These two are for signing. The service is "dynamodb" or "s3".
  std::string region;
  std::string service;
  // Without them, requests go unsigned and with only their own headers.
  std::shared_ptr<AwsCredentials> credentials;
  // Empty for the system's authorities.
  std::string ca_file;
  // How a user sets `ca_file`, for the message about a certificate that is not trusted.
  std::string ca_setting = "AWS_CA_BUNDLE";
  // Its timeout also ends an attempt whose connection has been silent for that long.
  Backoff::Policy patience;
};

struct HttpRequest {
  std::string method = "GET";
  // The path and the query, percent-encoded. They are sent as they are.
  std::string target = "/";
  // By names in lower case. All are signed. The client adds `host`, the date, the session token
  // and, for S3, the body's digest.
  std::map<std::string, std::string> headers;
  std::string_view body;
  // A longer answer fails the call.
  size_t max_response_bytes = size_t{64} << 20;
};

// Has a status, headers and a body.
using HttpResponse = net::http::Message;

// What a caller makes of a response.
struct HttpVerdict {
  // OK if the caller is to have the response.
  absl::Status status;
  Setback setback = Setback::kFinal;
  // The server said that the key has expired. Then `setback` does not count.
  bool key_expired = false;
};

// What an HTTP status means for a retry, if the body says no more.
Setback SetbackOfHttpStatus(int status);

// Keeps one connection, through the proxy that http_proxy, https_proxy and no_proxy choose. It
// follows no redirect. For one thread.
class HttpClient {
 public:
  using Judge = std::function<HttpVerdict(const HttpResponse& response)>;

  explicit HttpClient(AwsEndpoint endpoint);

  const AwsEndpoint& endpoint() const { return endpoint_; }
  // Whether any request has left, so that the server may have had it.
  bool has_sent() const { return has_sent_; }

  // Sends the request until `judge` accepts a response or the endpoint's patience ends, so it must
  // be one that can be repeated. Connections that are refused, reset or silent count as an outage,
  // as does an expired key that may be replaced. An error is the last attempt's, with its code and
  // payloads, after the origin. Within a second of `stop` it fails.
  absl::StatusOr<HttpResponse> Call(const HttpRequest& request, const Judge& judge,
                                    const std::stop_token& stop);

 private:
  void UseCurrentKey();
  net::http::Headers HeadersFor(const HttpRequest& request, const net::http::Digest& body);
  net::http::Headers SignedHeaders(const HttpRequest& request, const net::http::Digest& body);
  // OK if a whole response came, whatever it says.
  HttpVerdict Send(const HttpRequest& request, const net::http::Headers& headers,
                   const std::stop_token& stop, HttpResponse& response);

  const AwsEndpoint endpoint_;
  AwsKey key_;
  std::optional<net::http::Signer> signer_;
  std::unique_ptr<void, void (*)(void*)> curl_;
  bool has_sent_ = false;
};

}  // namespace roundel::transfer
