#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <utility>
#include <vector>

#include "base/task.h"
#include "router/grpc/exchange.h"
#include "router/grpc/methods.h"
#include "router/metrics.h"

namespace roundel::router {
class Router;
}  // namespace roundel::router

namespace roundel::router::rpc {

// Admits, runs and counts the requests of one loop, however they arrived.
class Desk {
 public:
  static constexpr size_t kMaxRequests = 4096;
  static constexpr size_t kMaxBytes = size_t{512} << 20;

  // Counts a request, and the bytes of its messages, against those bounds until it is destroyed.
  class Ticket {
   public:
    explicit Ticket(Desk& desk) : desk_(&desk) { ++desk.requests_; }
    Ticket(Ticket&& other) noexcept
        : desk_(std::exchange(other.desk_, nullptr)), bytes_(other.bytes_) {}
    ~Ticket();

    void Add(size_t bytes);
    size_t bytes() const { return bytes_; }

   private:
    Desk* desk_;
    size_t bytes_ = 0;
  };

  Desk(Router& router, prometheus::Registry& registry);

  // Whether a request whose Ticket exists may run.
  absl::Status Admit() const;
  // Fills in the exchange's response, which is a `failure` if the request fails. Unless `admitted`
  // is OK, that is the failure, and the request does not run. A zero `timeout` is the default.
  Task<> Answer(const Method& method, Exchange& exchange, absl::Status admitted, Duration timeout);

  // Admits nothing from now on.
  void Close() { closed_ = true; }
  bool closed() const { return closed_; }

  void Spawn(Task<> task) { tasks_.Spawn(std::move(task)); }
  Loop& loop();

 private:
  Router& router_;
  std::vector<OperationMetrics> metrics_;  // By Method::index.
  size_t requests_ = 0;
  size_t bytes_ = 0;
  bool closed_ = false;
  TaskScope tasks_;  // Last, because its tasks hold Tickets.
};

}  // namespace roundel::router::rpc
