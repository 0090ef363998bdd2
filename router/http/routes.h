#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "net/http/message.h"
#include "router/http/exchange.h"
#include "router/http/options.h"

namespace roundel::router::http {

// Decides what becomes of a request, by its route and origin. For one thread.
class Routes {
 public:
  explicit Routes(const Options& options);

  // Fills in a new exchange, which then holds views of `request`.
  void Receive(const net::http::Message& request, Exchange& exchange) const;

 private:
  bool Allows(std::string_view origin) const;

  std::vector<std::string> cors_origins_;
  bool has_site_;
};

}  // namespace roundel::router::http
