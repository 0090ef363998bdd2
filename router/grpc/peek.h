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
  // Whether it has no fault, and `request` is all of its request. Protobuf merges repeated parts.
  bool whole = false;
};

Envelope PeekEnvelope(std::string_view bytes);
// Cuts the first field off a message, or all of it if that field is not understood.
std::string_view TakeField(std::string_view& message);
// The first table that the request names, or empty.
std::string_view PeekTable(const Method& method, std::string_view request);

}  // namespace roundel::router::rpc
