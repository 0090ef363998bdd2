// The audit log and the log of slow requests (docs/audit.md).
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "base/id.h"
#include "base/loop.h"
#include "net/address.h"

namespace roundel::router {

struct Operation;

// What is noted of a request between its door and its answer. The door owns it, and whichever
// thread runs the request writes to it. Its views are of static strings.
struct Trace {
  void NoteTable(std::string_view name);
  // Around each call to a partition. Calls may overlap.
  void BeginCall(Instant now);
  void EndCall(PartitionId partition, Instant call_began, Instant now);

  // "grpc", "http" or "console".
  std::string_view door;
  net::Origin origin;
  const Operation& operation;
  Instant began;
  // How long it waited to be admitted.
  Duration queued{};
  // The request's ReturnConsumedCapacity. gRPC always answers in full.
  std::string_view capacity_returned = "INDEXES";

  bool identified = false;
  std::string key_id;
  absl::InlinedVector<std::string, 1> tables;
  // The id of a key that it has made or revoked.
  std::string subject_key;
  std::string_view denied_action;

  size_t calls = 0;
  size_t calls_under_way = 0;
  Instant calling_since;
  // For how long any call was under way.
  Duration calling{};
  Duration longest_call{};
  PartitionId slowest_partition;
};

struct RequestLogOptions {
  // Takes a line without its end, from any loop, and does not block. If lines must be dropped,
  // those that are `routine` go first. Without it there is no audit log.
  std::function<void(std::string line, bool routine)> audit;
  bool audit_data = false;
  // Zero logs none.
  Duration slow{};
};

// It belongs to one loop. No line holds a secret, an item's key or a value: an error appears only
// by its name, since its message may quote the request.
class RequestLog {
 public:
  RequestLog(Loop& loop, RequestLogOptions options) : loop_(loop), options_(std::move(options)) {}

  // For a request that has its answer. `error` is empty on success.
  void Finish(const Trace& trace, std::string_view error);
  // For one whose key was not accepted.
  void Refuse(Trace trace, std::string_view claimed_key, std::string_view error) const;

 private:
  void Audit(const Trace& trace, std::string_view error, bool routine) const;
  void LogSlow(const Trace& trace, std::string_view error, Instant now);

  Loop& loop_;
  RequestLogOptions options_;
  Instant next_slow_line_ = Instant::min();
  size_t slow_unlogged_ = 0;
};

}  // namespace roundel::router
