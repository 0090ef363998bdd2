#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "base/time.h"
#include "net/address.h"
#include "net/http/sha256.h"
#include "router/dynamodb/protocol.h"
#include "router/http/authorization.h"

namespace roundel::router::http {

// What is known of whoever is at the other end of a connection.
struct Peer {
  net::Origin origin;
  // It has closed its side. Any thread may read this.
  const std::atomic<bool>& gone;
  // The id of the key that last signed a request rightly.
  std::optional<std::string> proven_key;
};

// A request and its answer.
struct Exchange {
  enum class Step {
    kAnswer,  // The response is here already.
    kServe,
    kServeSite,
    kCheckHealth,
    kControl,
  };

  Peer& peer;
  Step step = Step::kAnswer;
  Instant began;
  const net::http::Message* message = nullptr;
  // These two are for checking the signature.
  absl::StatusOr<Authorization> authorization = absl::StatusOr<Authorization>();
  net::http::Digest body_digest{};
  dynamodb::Request request;

  dynamodb::Response response;
  std::string_view content_type = dynamodb::kContentType;
  // Whole lines, beyond those that every response has.
  std::string extra_headers;
};

}  // namespace roundel::router::http
