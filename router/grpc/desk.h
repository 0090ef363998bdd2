#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <utility>
#include <vector>

#include "base/task.h"
#include "router/grpc/exchange.h"
#include "router/grpc/methods.h"
#include "router/keyring.h"
#include "router/metrics.h"
#include "router/response_room.h"
#include "router/triage.h"

namespace roundel::router {
class Router;
}  // namespace roundel::router

namespace roundel::router::rpc {

// The room that `request`, which is for `method`, must have before it runs.
size_t RoomFor(const Method& method, const v1::PipelineRequest& request);

// Admits, runs and counts the requests of one loop, however they arrived.
class Desk {
 public:
  static constexpr size_t kMaxRequests = 4096;
  static constexpr size_t kMaxBytes = size_t{512} << 20;
  // What large responses may take of that, so that they cannot shut out single items.
  static constexpr size_t kRoomBytes = kMaxBytes / 2;

  // Counts a request, and the bytes of its messages, against those bounds until it is destroyed.
  class Ticket {
   public:
    explicit Ticket(Desk& desk) : desk_(&desk), room_(desk.room_) { ++desk.requests_; }
    Ticket(Ticket&& other) noexcept
        : desk_(std::exchange(other.desk_, nullptr)),
          bytes_(other.bytes_),
          room_(std::move(other.room_)) {}
    ~Ticket();

    void Add(size_t bytes);
    // Adds them, and has them replace whatever room was reserved.
    void AddResponse(size_t bytes);
    size_t bytes() const { return bytes_; }

   private:
    friend class Desk;

    Desk* desk_;
    size_t bytes_ = 0;
    ResponseRoom::Share room_;
  };

  Desk(Router& router, prometheus::Registry& registry);

  // Whether a request whose Ticket exists may run.
  absl::Status Admit() const;
  // Fills in the exchange's response, which is a `failure` if the request fails. Unless `admitted`
  // is OK, that is the failure, and the request does not run. A zero `timeout` is the default.
  // Up to half of it may go to waiting for room, which `ticket` then holds.
  Task<> Answer(const Method& method, const Credentials& credentials, Exchange& exchange,
                Ticket& ticket, absl::Status admitted, Duration timeout);

  // For a success whose response did not leave before its client gave up.
  void NoteUnheard(const Method& method);

  // Admits nothing from now on.
  void Close() { closed_ = true; }
  bool closed() const { return closed_; }

  void Spawn(Task<> task) { tasks_.Spawn(std::move(task)); }
  Loop& loop();
  Keyring& keyring();

 private:
  Router& router_;
  std::vector<OperationMetrics> metrics_;  // By Method::index.
  std::vector<Triage> triage_;             // Likewise.
  size_t requests_ = 0;
  size_t bytes_ = 0;
  ResponseRoom room_;
  bool closed_ = false;
  TaskScope tasks_;  // Last, because its tasks hold Tickets.
};

}  // namespace roundel::router::rpc
