// AWS's Signature Version 4, which a client computes to sign and a server to verify.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "net/http/message.h"
#include "net/http/sha256.h"

namespace roundel::net::http {

inline constexpr std::string_view kSigningAlgorithm = "AWS4-HMAC-SHA256";
inline constexpr std::string_view kScopeTerminator = "aws4_request";
inline constexpr std::string_view kUnsignedPayload = "UNSIGNED-PAYLOAD";

struct Credentials {
  std::string access_key;
  std::string secret_key;
};

// As in 20150830T123600Z.
std::string FormatTimestamp(std::chrono::sys_seconds time);
std::optional<std::chrono::sys_seconds> ParseTimestamp(std::string_view text);

// What goes into a signature besides the request and the secret.
struct SigningTerms {
  std::string_view timestamp;
  // DATE/REGION/SERVICE/aws4_request.
  std::string_view scope;
  // Lower-case names in order, with semicolons between.
  std::string_view signed_headers;
  // The signature covers kUnsignedPayload in place of the body's digest.
  bool unsigned_payload = false;
};

// Signs with one secret, and keeps the keys that it derives for recent scopes. For one thread.
class Signer {
 public:
  explicit Signer(std::string secret_key) : secret_key_(std::move(secret_key)) {}

  // The body is known only by its digest, which the caller may have other uses for.
  Digest::Hex Sign(const Message& request, const Digest& body, const SigningTerms& terms);

 private:
  Hmac& KeyFor(std::string_view scope);

  std::string secret_key_;
  absl::flat_hash_map<std::string, Hmac> keys_;
  std::string text_;  // What is being hashed; a member so that it keeps its capacity.
};

}  // namespace roundel::net::http
