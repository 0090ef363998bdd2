#pragma once

#include <string_view>

#include "net/http/message.h"

namespace roundel::router::http {

// What an SDK's headers say about the call that a request is an attempt at.
struct Invocation {
  // The same for all its attempts, or empty.
  std::string_view id;
  // False unless there is an id, and the headers say so.
  bool first_attempt = false;
};

Invocation InvocationOf(const net::http::Headers& headers);

}  // namespace roundel::router::http
