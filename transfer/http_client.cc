#include "transfer/http_client.h"

#include <absl/strings/ascii.h>
#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/status.h"

namespace roundel::transfer {
namespace {

// What libcurl's callbacks work on.
struct CurlExchange {
  std::string& body;
  size_t max_bytes;
  const std::stop_token& stop;
};

size_t CollectCurlBody(char* bytes, size_t /*one*/, size_t count, void* context) {
  auto& exchange = *static_cast<CurlExchange*>(context);
  if (exchange.body.size() + count > exchange.max_bytes) return 0;
  exchange.body.append(bytes, count);
  return count;
}

int CheckCurlStop(void* context, curl_off_t /*to_receive*/, curl_off_t /*received*/,
                  curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  return static_cast<CurlExchange*>(context)->stop.stop_requested() ? 1 : 0;
}

bool CurlFailureMayPass(CURLcode failure) {
  // A connection that is reset during TLS's handshake gives CURLE_SSL_CONNECT_ERROR, and one that
  // is reset as a request is sent again on a new connection gives CURLE_SEND_FAIL_REWIND.
  constexpr std::array kPassing = {
      CURLE_COULDNT_CONNECT,    CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_RESOLVE_PROXY,
      CURLE_OPERATION_TIMEDOUT, CURLE_SEND_ERROR,           CURLE_RECV_ERROR,
      CURLE_GOT_NOTHING,        CURLE_PARTIAL_FILE,         CURLE_SSL_CONNECT_ERROR,
      CURLE_SEND_FAIL_REWIND};
  return std::ranges::find(kPassing, failure) != kPassing.end();
}

// A line break in one of them would begin another header.
absl::Status CheckHttpRequest(const HttpRequest& request, const AwsEndpoint& endpoint) {
  if (endpoint.credentials != nullptr &&
      (endpoint.region.empty() || !std::ranges::all_of(endpoint.region, absl::ascii_isgraph))) {
    return Invalid("the region is empty, or has a space or a control code");
  }
  for (const auto& [name, value] : request.headers) {
    if (std::ranges::any_of(value, absl::ascii_iscntrl)) {
      return Invalid("the header {} has a control code", name);
    }
  }
  return absl::OkStatus();
}

// libcurl knows only where the machine that built it kept its authorities, and the tarball runs on
// others. These are the places of Debian and Arch, of Fedora and Red Hat, and of SUSE.
const char* SystemAuthorities() {
  for (const char* path :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        "/etc/ssl/ca-bundle.pem"}) {
    if (access(path, R_OK) == 0) return path;
  }
  return nullptr;
}

void SetCurlEndpoint(CURL* curl, const AwsEndpoint& endpoint) {
  const long timeout = std::chrono::ceil<std::chrono::seconds>(endpoint.patience.timeout).count();
  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, timeout);
  // A slow link is no failure, but a silent one is.
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, timeout);
  if (!endpoint.ca_file.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, endpoint.ca_file.c_str());
    curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
  } else {
    static const char* const authorities = SystemAuthorities();
    curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
  }
}

void SetCurlRequest(CURL* curl, const Origin& origin, const HttpRequest& request) {
  curl_easy_setopt(curl, CURLOPT_URL, (origin.url() + request.target).c_str());
  curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "HEAD") curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
  if (request.method == "POST" || request.method == "PUT" || !request.body.empty()) {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is set above.
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
}

curl_slist* CurlHeaderLines(const net::http::Headers& headers) {
  // A name without a value stops libcurl from adding a header of its own.
  curl_slist* lines = curl_slist_append(nullptr, "Expect:");
  if (!headers.Find("content-type")) lines = curl_slist_append(lines, "Content-Type:");
  for (size_t i = 0; i < headers.size(); ++i) {
    const auto [name, value] = headers[i];
    const std::string line = fmt::format("{}{}{}", name, value.empty() ? ";" : ": ", value);
    lines = curl_slist_append(lines, line.c_str());
  }
  return lines;
}

void ReadCurlResponse(CURL* curl, HttpResponse& response) {
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  response.status = static_cast<int>(status);
  curl_header* header = nullptr;
  while ((header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr) {
    response.headers.Add(absl::AsciiStrToLower(header->name), header->value);
  }
}

}  // namespace

absl::StatusOr<Origin> Origin::Parse(std::string_view url) {
  const size_t scheme_end = std::min(url.find("://"), url.size());
  const std::string_view scheme = url.substr(0, scheme_end);
  std::string_view authority = url.substr(std::min(scheme_end + 3, url.size()));
  if (authority.ends_with('/')) authority.remove_suffix(1);
  const bool plain = std::ranges::all_of(authority, [](char c) {
    return absl::ascii_isalnum(c) || std::string_view(".-_:[]").find(c) != std::string_view::npos;
  });
  if ((scheme != "http" && scheme != "https") || authority.empty() || !plain) {
    return Invalid("expected http:// or https://, a host and perhaps a port, and nothing else");
  }
  return Origin{std::string(scheme), std::string(authority)};
}

Setback SetbackOfHttpStatus(int status) {
  if (status == 429) return Setback::kThrottled;
  return status == 408 || (status >= 500 && status != 501) ? Setback::kOutage : Setback::kFinal;
}

HttpClient::HttpClient(AwsEndpoint endpoint)
    : endpoint_(std::move(endpoint)), curl_(curl_easy_init(), curl_easy_cleanup) {}

absl::StatusOr<HttpResponse> HttpClient::Call(const HttpRequest& request, const Judge& judge,
                                              const std::stop_token& stop) {
  RETURN_IF_ERROR(CheckHttpRequest(request, endpoint_));
  const net::http::Digest body = net::http::Sha256(request.body);
  for (Backoff backoff(endpoint_.patience, stop);;) {
    HttpResponse response;
    HttpVerdict verdict = Send(request, HeadersFor(request, body), stop, response);
    if (verdict.status.ok()) verdict = judge(response);
    if (verdict.status.ok()) return response;
    if (verdict.key_expired) {
      verdict.setback = endpoint_.credentials->Expire(key_) ? Setback::kOutage : Setback::kFinal;
      verdict.status = absl::UnauthenticatedError(
          fmt::format("{}; {}", MessageOf(verdict.status), endpoint_.credentials->Advice()));
    }
    if (!backoff.Wait(verdict.setback)) return WithContext(verdict.status, endpoint_.origin.url());
  }
}

void HttpClient::UseCurrentKey() {
  AwsKey key = endpoint_.credentials->Get();
  if (!signer_ || key.secret_key != key_.secret_key) signer_.emplace(key.secret_key);
  key_ = std::move(key);
}

net::http::Headers HttpClient::HeadersFor(const HttpRequest& request,
                                          const net::http::Digest& body) {
  if (endpoint_.credentials != nullptr) {
    UseCurrentKey();
    return SignedHeaders(request, body);
  }
  net::http::Headers headers;
  for (const auto& [name, value] : request.headers) headers.Add(name, value);
  return headers;
}

net::http::Headers HttpClient::SignedHeaders(const HttpRequest& request,
                                             const net::http::Digest& body) {
  const std::string timestamp = net::http::FormatTimestamp(
      std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()));
  std::map<std::string, std::string> headers = request.headers;
  headers["host"] = endpoint_.origin.authority;
  headers["x-amz-date"] = timestamp;
  if (!key_.session_token.empty()) headers["x-amz-security-token"] = key_.session_token;
  if (endpoint_.service == "s3") headers["x-amz-content-sha256"] = body.hex().view();

  net::http::Message message{.method = request.method, .target = request.target};
  std::string names;
  for (const auto& [name, value] : headers) {
    message.headers.Add(name, value);
    names.append(names.empty() ? "" : ";").append(name);
  }
  const std::string scope =
      fmt::format("{}/{}/{}/{}", timestamp.substr(0, timestamp.find('T')), endpoint_.region,
                  endpoint_.service, net::http::kScopeTerminator);
  const net::http::Digest::Hex signature = signer_->Sign(message, body, {timestamp, scope, names});
  message.headers.Add(
      "authorization",
      fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}",
                  net::http::kSigningAlgorithm, key_.access_key, scope, names, signature.view()));
  return std::move(message.headers);
}

HttpVerdict HttpClient::Send(const HttpRequest& request, const net::http::Headers& headers,
                             const std::stop_token& stop, HttpResponse& response) {
  // An error's body must fit, however little the caller expects.
  constexpr size_t kLeastResponseBytes = size_t{1} << 20;
  CurlExchange exchange{response.body, std::max(request.max_response_bytes, kLeastResponseBytes),
                        stop};
  std::array<char, CURL_ERROR_SIZE> cause{};
  curl_slist* lines = CurlHeaderLines(headers);
  CURL* curl = curl_.get();
  SetCurlEndpoint(curl, endpoint_);
  SetCurlRequest(curl, endpoint_.origin, request);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, lines);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, CollectCurlBody);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, CheckCurlStop);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause.data());
  const CURLcode result = curl_easy_perform(curl);
  if (result == CURLE_OK) ReadCurlResponse(curl, response);
  long sent_bytes = 0;
  curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent_bytes);
  has_sent_ = has_sent_ || sent_bytes > 0;
  // It forgets the options, which point into this frame, and keeps the connection.
  curl_easy_reset(curl);
  curl_slist_free_all(lines);

  if (result == CURLE_OK) return {};
  if (result == CURLE_ABORTED_BY_CALLBACK) return {absl::CancelledError("stopped")};
  if (result == CURLE_WRITE_ERROR) {
    return {Invalid("an answer takes over {} MB", exchange.max_bytes >> 20)};
  }
  std::string message = cause[0] == '\0' ? curl_easy_strerror(result) : cause.data();
  if (result == CURLE_PEER_FAILED_VERIFICATION) {
    message += fmt::format("; {} names an authority to trust", endpoint_.ca_setting);
  }
  return {absl::UnavailableError(message),
          CurlFailureMayPass(result) ? Setback::kOutage : Setback::kFinal};
}

}  // namespace roundel::transfer
