#pragma once

#include <absl/functional/function_ref.h>
#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>

#include <atomic>
#include <cstddef>
#include <string_view>

#include "base/admission.h"
#include "router/router.h"

namespace roundel::router {

// A router's --memory, which all its loops and doors share.
struct Memory {
  explicit Memory(size_t bytes) : bodies(bytes / 2), work(bytes / 2) {}

  // Requests as they were received, and answers over HTTP.
  Budget bodies;
  // What running requests hold.
  Budget work;
};

// What a door can tell of a request without parsing it. A wrong guess affects only its turn.
struct Job {
  const Operation& operation;
  // The first that it names, if any.
  std::string_view table;
  // Of its access key, if any.
  std::string_view key_id;
  size_t bytes = 0;
  // The most that it can take once it is parsed.
  size_t parsed_bytes = 0;
  Duration timeout = kDefaultTimeout;
  // How much of that has passed.
  Duration waited{};
  // As in Admission::Request.
  bool holds_back_sender = false;
  const std::atomic<bool>* abandoned = nullptr;
};

// A guess, from how a PartiQL statement begins.
std::string_view TableInStatement(std::string_view text);
// About how many bytes of items the answer can hold. Zero if that is one item at most.
size_t LargestAnswerBytes(const Job& job);

// Decides when the requests of one loop's doors run, and where: there, or on the bulk loop beside
// it, which has a Router and links to the nodes of its own. Destroy it after both loops have
// stopped, and after the doors.
//
//   Admission::Ticket ticket(scheduler.admission(), scheduler.RequestFor(job));
//   const bool admitted = co_await ticket;
//   if (admitted) co_await scheduler.Run(ticket, serve);
class Scheduler {
 public:
  // Parses the request, has the Router execute it and encodes the answer, on that Router's loop.
  using Serve = absl::FunctionRef<Task<>(Router&)>;

  Scheduler(Router& router, Router& bulk_router, Memory& memory, prometheus::Registry& registry);

  Admission& admission() { return admission_; }
  Admission::Request RequestFor(const Job& job);
  Task<> Run(const Admission::Ticket& ticket, Serve serve);

  Router& router() { return router_; }
  Router& bulk_router() { return bulk_router_; }
  Memory& memory() { return memory_; }

 private:
  Task<> RunInBulk(Serve serve);
  Task<> ServeInBulk(Serve serve, Eventual<bool>& done);
  void PublishGauges(size_t published_waiting);

  Router& router_;
  Router& bulk_router_;
  Memory& memory_;
  Admission admission_;
  prometheus::Counter& bulk_requests_;
  prometheus::Gauge& waiting_;
  prometheus::Gauge& memory_bytes_;
  // Only for the bulk loop.
  TaskScope bulk_tasks_;
};

}  // namespace roundel::router
