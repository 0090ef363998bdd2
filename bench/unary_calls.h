#pragma once

#include <absl/status/status.h>
#include <google/protobuf/message_lite.h>

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "bench/http/grpc_calls.h"
#include "bench/target.h"

namespace roundel::bench {

// Unary gRPC calls, to each endpoint in turn.
class UnaryCalls {
 public:
  using Ended = GrpcCalls::Event;

  UnaryCalls(std::unique_ptr<GrpcCalls> calls, const Connection& connection);

  // `response` must last until the call has ended or this object is gone.
  void Start(Slot slot, std::string_view method, const google::protobuf::MessageLite& request,
             google::protobuf::MessageLite& response);
  // The next call to end, or nothing once `until` has come.
  std::optional<Ended> Next(Instant until);

 private:
  struct Awaited {
    google::protobuf::MessageLite* response = nullptr;
    bool parsed = false;
  };

  std::unique_ptr<GrpcCalls> calls_;
  size_t endpoints_;
  size_t started_ = 0;
  std::vector<Awaited> awaited_;  // By slot.
};

}  // namespace roundel::bench
