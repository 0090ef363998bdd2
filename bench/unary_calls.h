#pragma once

#include <absl/status/status.h>
#include <google/protobuf/message_lite.h>

#include <memory>
#include <optional>
#include <string>

#include "bench/target.h"

namespace roundel::bench {

// Unary gRPC calls on one completion queue, over one connection to each endpoint in turn. Roundel
// and etcd are both driven through this, so the client's cost is the same for both. Calls that are
// started while answers wait to be taken leave together, as they do from Go's gRPC client.
class UnaryCalls {
 public:
  struct Ended {
    Slot slot = 0;
    absl::StatusCode code = absl::StatusCode::kOk;
    std::string message;
    std::string details;  // A serialised google.rpc.Status, if the server sent one.
  };

  explicit UnaryCalls(const Connection& connection);
  ~UnaryCalls();

  // `response` must last until the call has ended or this object is gone.
  void Start(Slot slot, const std::string& method, const google::protobuf::MessageLite& request,
             google::protobuf::MessageLite& response);
  // The next call to end, or nothing once `until` has come.
  std::optional<Ended> Next(Instant until);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace roundel::bench
