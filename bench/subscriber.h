#pragma once

#include <absl/status/statusor.h>

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "bench/histogram.h"
#include "bench/target.h"

namespace roundel::bench {

// A target that passes puts on to another, and times each from then until a subscription to the
// table's stream brings its record. It writes the time over the start of the value.
class Subscriber final : public Target {
 public:
  static constexpr size_t kStampBytes = sizeof(Instant);

  explicit Subscriber(Target& target) : target_(target) {}
  // Waits for the subscription's next heartbeat.
  ~Subscriber() override;

  // Returns once every later write is sure to be seen. `endpoint` is a router's gRPC address.
  absl::Status Start(const std::string& endpoint, const std::string& table);
  // The times, once this many puts have been seen.
  absl::StatusOr<Histogram> Await(uint64_t puts, Duration patience);

  void Send(Slot slot, const Request& request) override;
  std::optional<Answer> Receive(Instant until) override { return target_.Receive(until); }

 private:
  void Follow(const std::string& endpoint, const std::string& table);

  Target& target_;
  std::string stamped_;
  std::thread thread_;

  std::mutex mu_;
  std::condition_variable changed_;
  // These are guarded by mu_.
  bool begun_ = false;
  bool wanted_ = true;
  absl::Status failure_;
  Histogram lag_;
};

}  // namespace roundel::bench
