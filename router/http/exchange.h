#pragma once

#include <string>

#include "base/time.h"
#include "net/http/sha256.h"
#include "router/http/authorization.h"
#include "router/json/protocol.h"

namespace roundel::router::http {

// A request and its answer.
struct Exchange {
  enum class Step {
    kAnswer,  // The response is here already.
    kServe,
    kServeSite,
    kCheckHealth,
  };

  Step step = Step::kAnswer;
  Instant began;
  const net::http::Message* message = nullptr;
  // These two are for checking the signature.
  absl::StatusOr<Authorization> authorization;
  net::http::Digest body_digest{};
  json::Request request;
  // What `request.request_id` views.
  std::string request_id;

  json::Response response;
  std::string_view content_type = json::kContentType;
  // Whole lines, beyond those that every response has.
  std::string extra_headers;
};

}  // namespace roundel::router::http
