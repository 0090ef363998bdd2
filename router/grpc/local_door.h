#pragma once

#include <google/protobuf/message.h>

#include <memory>
#include <stop_token>

#include "base/task.h"
#include "roundel/v1/error.pb.h"
#include "router/scheduler.h"

namespace roundel::router {

// Lets threads of the router's own process make the gRPC API's unary calls, with no socket, and so
// with no certificate or access key. They may do anything, and are admitted as one more client.
// Destroy it after the loops have stopped.
class LocalDoor {
 public:
  using Message = google::protobuf::Message;

  explicit LocalDoor(Scheduler& scheduler) : scheduler_(scheduler) {}

  // For any thread but a loop's. The failure's code is zero if the call succeeded. Once `stop` is
  // requested it fails at once as CANCELLED, though a call that has begun may still take effect.
  v1::Failure Call(const Message& request, Message& response, Duration timeout,
                   const std::stop_token& stop);

 private:
  struct LocalCall;

  Task<> Serve(std::shared_ptr<LocalCall> call);

  Scheduler& scheduler_;
  TaskScope tasks_;
};

}  // namespace roundel::router
