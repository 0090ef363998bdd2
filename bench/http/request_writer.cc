#include "bench/http/request_writer.h"

#include <iterator>

namespace roundel::bench {
namespace {

constexpr std::string_view kSignedHeaders =
    "amz-sdk-invocation-id;content-type;host;x-amz-date;x-amz-target";

// Not from --seed: a second run would repeat the first one's ids, and be taken for its retries.
uint64_t FreshSeed() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>()(device);
}

}  // namespace

RequestWriter::RequestWriter(const Signing& signing)
    : signing_(signing), signer_(signing.secret_key), random_(FreshSeed()) {}

void RequestWriter::Write(std::string_view host, std::string_view operation, std::string_view body,
                          std::string& request) {
  UpdateTime();
  net::http::Headers& headers = message_.headers;
  headers.Clear();
  headers.Add("host", host);
  headers.Add("content-type", "application/x-amz-json-1.0");
  headers.Add("x-amz-date", timestamp_);
  headers.Add("x-amz-target", std::string("DynamoDB_20120810.").append(operation));
  headers.Add("amz-sdk-invocation-id", fmt::format("{:016x}{:016x}", random_(), random_()));
  const net::http::Digest::Hex signature =
      signer_.Sign(message_, net::http::Sha256(body), {timestamp_, scope_, kSignedHeaders});

  request.assign("POST / HTTP/1.1\r\n");
  for (size_t i = 0; i < headers.size(); ++i) {
    request.append(headers[i].name).append(": ").append(headers[i].value).append("\r\n");
  }
  fmt::format_to(std::back_inserter(request),
                 "authorization: {} Credential={}/{}, SignedHeaders={}, Signature={}\r\n"
                 "content-length: {}\r\n\r\n",
                 net::http::kSigningAlgorithm, signing_.access_key, scope_, kSignedHeaders,
                 signature.view(), body.size());
  request.append(body);
}

void RequestWriter::UpdateTime() {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  if (now == time_) return;
  time_ = now;
  timestamp_ = net::http::FormatTimestamp(now);
  scope_ =
      fmt::format("{:.8}/{}/dynamodb/{}", timestamp_, signing_.region, net::http::kScopeTerminator);
}

}  // namespace roundel::bench
