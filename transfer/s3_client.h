// Requests to one bucket of S3, or of a server that speaks as it does.
#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "transfer/http_client.h"
#include "transfer/storage.h"
#include "transfer/xml.h"

namespace roundel::transfer {

struct S3Request {
  std::string method = "GET";
  // Empty for a request to the bucket itself. Neither this nor the query is encoded.
  std::string key;
  std::map<std::string, std::string> query;
  // These three are as in HttpRequest.
  std::map<std::string, std::string> headers;
  std::string_view body;
  size_t max_response_bytes = size_t{16} << 20;
};

// An error's message has S3's code for it. A missing object or upload is NotFound, a range past an
// object's end OutOfRange, and a failed If-Match Aborted. Any thread may call any method.
class S3Client {
 public:
  // Finds the endpoint, the region and the credentials as AWS's tools do.
  static absl::StatusOr<std::unique_ptr<S3Client>> For(const std::string& bucket,
                                                       StorageOptions options);
  // `bucket_path` is "/BUCKET", or empty if the endpoint's host names the bucket.
  S3Client(AwsEndpoint endpoint, std::string bucket_path, StorageOptions options);

  // These repeat the request through an outage. The first is for an answer that has an ETag or no
  // content, and the second for one that is an XML element of this name.
  absl::StatusOr<HttpResponse> Call(const S3Request& request);
  absl::StatusOr<XmlElement> CallForXml(const S3Request& request, std::string_view root);

 private:
  absl::StatusOr<HttpResponse> Send(const S3Request& request, const HttpClient::Judge& judge);
  std::unique_ptr<HttpClient> TakeConnection();

  const AwsEndpoint endpoint_;
  const std::string bucket_path_;
  const StorageOptions options_;
  // The last request ran out of patience. Until one succeeds each gets a single attempt, so that
  // tidying up after a failure does not wait for the same outage again and again.
  std::atomic<bool> down_ = false;
  std::mutex mutex_;
  std::vector<std::unique_ptr<HttpClient>> idle_;  // Guarded by mutex_.
};

}  // namespace roundel::transfer
