#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "bench/target.h"

namespace roundel::bench {

// Signs DynamoDB requests as an SDK does, and sends them to each endpoint in turn. Every request in
// flight has a connection to itself, which is kept for a later one.
class HttpCalls {
 public:
  struct Ended {
    Slot slot = 0;
    // Zero if no response came.
    int status = 0;
    // The response's, or else why none came.
    std::string body;
    bool timed_out = false;
  };

  // Looks the endpoints up.
  static absl::StatusOr<std::unique_ptr<HttpCalls>> Open(const Connection& connection);
  virtual ~HttpCalls() = default;

  // The `operation` is a name such as "PutItem".
  virtual void Start(Slot slot, std::string_view operation, std::string_view body) = 0;
  // The next call to end, or nothing once `until` has come.
  virtual std::optional<Ended> Next(Instant until) = 0;
};

}  // namespace roundel::bench
