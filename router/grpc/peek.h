// What a request's bytes show without being parsed, which can take long and much memory.
#pragma once

#include <cstdint>
#include <string_view>

#include "router/grpc/methods.h"

namespace roundel::router::rpc {

// Of a PipelineRequest. What follows a fault is left out.
struct Envelope {
  uint64_t tag = 0;
  uint32_t timeout_millis = 0;
  // Null if it holds no request that this version knows.
  const Method* method = nullptr;
  std::string_view request;
};

Envelope PeekEnvelope(std::string_view bytes);
// The first table that the request names, or empty.
std::string_view PeekTable(const Method& method, std::string_view request);

}  // namespace roundel::router::rpc
