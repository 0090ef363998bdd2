#pragma once

#include <absl/status/statusor.h>

#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "bench/histogram.h"
#include "bench/tally.h"
#include "bench/target.h"

namespace roundel::bench {

// A target that passes puts on to another, and times how long after its sending, and after its
// answer, a subscription to the table's stream brings each one's record. It writes the time of
// sending over the start of the value.
class Subscriber final : public Target {
 public:
  static constexpr size_t kStampBytes = sizeof(Instant);

  Subscriber(Target& target, client::Security security)
      : target_(target), security_(std::move(security)) {}
  // Waits for the subscription's next heartbeat.
  ~Subscriber() override;

  // Returns once every later write is sure to be seen. `endpoint` is a router's gRPC address.
  absl::Status Start(const std::string& endpoint, const std::string& table);
  // Adds the times to `tally`, once all its puts have been seen.
  absl::Status Await(Tally& tally, Duration patience);

  void Send(Slot slot, const Request& request) override;
  std::optional<Answer> Receive(Instant until) override;

 private:
  void Follow(const std::string& endpoint, const std::string& table);

  Target& target_;
  client::Security security_;
  std::string stamped_;
  std::map<Slot, Instant> sent_;
  std::thread thread_;

  std::mutex mu_;
  std::condition_variable changed_;
  // These are guarded by mu_.
  bool begun_ = false;
  bool wanted_ = true;
  absl::Status failure_;
  Histogram lag_;
  Histogram lag_after_answer_;
  // By the time of sending: when the answer or the record came, until the other does.
  std::map<Instant, Instant> halves_;
};

}  // namespace roundel::bench
