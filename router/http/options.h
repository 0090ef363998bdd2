#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "net/address.h"
#include "net/http/sigv4.h"
#include "net/tls.h"
#include "router/http/site.h"

namespace roundel::router::http {

// DynamoDB's own limit.
inline constexpr size_t kMaxBodyBytes = 16 * 1024 * 1024;

struct Options {
  net::Address address;
  net::Tls tls;
  // If there is one, it is served in place of DynamoDB's protocol.
  Site site;
  // A key of this router's own, beside the catalog's. With it, every request must be signed.
  std::optional<net::http::Credentials> credentials;
  // The web pages that may call, such as "https://admin.example", or "*" for all.
  std::vector<std::string> cors_origins;

  // Lowered to half of the process's limit on open files, if that is less.
  size_t max_connections = 10'000;
  // Of the large bodies of all connections together, in both directions.
  size_t max_buffered_bytes = 256 * 1024 * 1024;
  // How long a client may take to begin a request, to finish it, and to read the answer.
  Duration idle_timeout = 60s;
};

}  // namespace roundel::router::http
