#pragma once

#include <absl/status/statusor.h>
#include <google/protobuf/message_lite.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "bench/target.h"

namespace roundel::bench {

// gRPC calls over one HTTP/2 connection to each endpoint, on the caller's thread. A connection that
// ends fails its calls, and the next call makes another. Nothing is retried.
//
// The generator shares its cores with what it measures, and gRPC's library would spend as much on a
// call as the servers do. Roundel and etcd are both driven through this instead.
class GrpcCalls {
 public:
  struct Event {
    enum class Kind {
      kMessage,
      // All that was written to a call has left, and it may take more.
      kDrained,
      // The last event of every call. Its slot is then free.
      kEnded,
    };

    Kind kind;
    Slot slot = 0;
    // The server's message, or the reason for the code.
    std::string text;
    absl::StatusCode code = absl::StatusCode::kOk;
    std::string details;  // A serialised google.rpc.Status, if the server sent one.
  };

  // Looks the endpoints up.
  static absl::StatusOr<std::unique_ptr<GrpcCalls>> Open(const Connection& connection);
  virtual ~GrpcCalls() = default;

  // A call of one request, which ends within the connection's timeout. Calls that are begun while
  // events wait to be taken leave together, as they do from Go's gRPC client.
  virtual void CallOnce(Slot slot, size_t endpoint, std::string_view method,
                        const google::protobuf::MessageLite& request) = 0;

  // A call without a deadline, and its requests, which come from net::Framed.
  virtual void BeginStream(Slot slot, size_t endpoint, std::string_view method) = 0;
  virtual void Write(Slot slot, std::string_view framed) = 0;
  virtual void Cancel(Slot slot, absl::StatusCode code, std::string_view why) = 0;

  // The next event, or nothing once `until` has come.
  virtual std::optional<Event> Next(Instant until) = 0;
};

}  // namespace roundel::bench
