// The system under load.
#pragma once

#include <absl/status/statusor.h>
#include <fmt/core.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "bench/workload.h"
#include "client/security.h"

namespace roundel::bench {

// Names a request in flight. Slots are numbered from zero, and each holds one request at a time.
using Slot = size_t;

struct Request {
  // A transaction puts its value under its key and the next.
  enum class Verb { kGet, kPut, kScan, kAdd, kTransact };

  Verb verb = Verb::kGet;
  uint64_t key = 0;
  std::string_view value;  // Of a put or a transaction.
  uint32_t length = 0;     // Of a scan.
};

struct Answer {
  enum class Outcome { kDone, kNoItem, kThrottled, kFailed };

  Slot slot = 0;
  Outcome outcome = Outcome::kDone;
  double read_units = 0;
  double write_units = 0;
  // If throttled or failed: a name to count it under, and what the target said.
  std::string error;
  std::string message;
};

// Sends each request once and answers it once, at the latest when it times out. For one thread.
class Target {
 public:
  virtual ~Target() = default;

  virtual void Send(Slot slot, const Request& request) = 0;
  // The next answer, or nothing once `until` has come.
  virtual std::optional<Answer> Receive(Instant until) = 0;
  // The clock of `until`, which a simulated target replaces.
  virtual Instant Now() const { return std::chrono::steady_clock::now(); }
};

// What signs requests over HTTP.
struct Signing {
  std::string access_key;
  std::string secret_key;
  std::string region;
};

// How to reach a target.
struct Connection {
  std::vector<std::string> endpoints;
  size_t slots = 1;
  Duration timeout{};
  client::Security security;
  Signing signing;
};

// How a target is to be used.
struct Access {
  Workload workload;
  std::string table;
  bool eventual = false;
};

// Each checks that every endpoint answers and that the target can run the workload. All but
// etcd's create the table if it is missing.
absl::StatusOr<std::unique_ptr<Target>> OpenRoundelUnary(const Connection& connection,
                                                         const Access& access);
absl::StatusOr<std::unique_ptr<Target>> OpenRoundelStream(const Connection& connection,
                                                          const Access& access);
absl::StatusOr<std::unique_ptr<Target>> OpenHttp(const Connection& connection,
                                                 const Access& access);
absl::StatusOr<std::unique_ptr<Target>> OpenEtcd(const Connection& connection,
                                                 const Access& access);

// The same on every target.
inline std::string KeyText(uint64_t key) { return fmt::format("key{:010}", key); }

}  // namespace roundel::bench
