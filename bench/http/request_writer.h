#pragma once

#include <random>
#include <string>
#include <string_view>

#include "bench/target.h"
#include "net/http/sigv4.h"

namespace roundel::bench {

// Writes signed DynamoDB requests. Each has a new invocation id, as an SDK's first attempt has.
class RequestWriter {
 public:
  explicit RequestWriter(const Signing& signing);

  // Replaces `request`.
  void Write(std::string_view host, std::string_view operation, std::string_view body,
             std::string& request);

 private:
  void UpdateTime();

  Signing signing_;
  net::http::Signer signer_;
  std::mt19937_64 random_;
  net::http::Message message_{.method = "POST", .target = "/"};
  std::chrono::sys_seconds time_;
  std::string timestamp_;
  std::string scope_;
};

}  // namespace roundel::bench
