#pragma once

#include <cstdint>

#include "tests/sim/cluster.h"
#include "tests/sim/requests.h"

namespace roundel::sim {

// Requests of one unit or half a unit, or padded puts, at a steady rate through all routers in
// turn. Once it is gone the world must run no more.
class SteadyLoad {
 public:
  enum class Kind : uint8_t { kPut, kStrongGet, kEventualGet };

  SteadyLoad(Cluster& cluster, std::string table, Kind kind, int keys, int per_second);

  // Runs the world, and gives the units a second that were admitted.
  double Measure(Duration duration);
  // In the last Measure.
  int throttled() const { return throttled_; }

  void set_rate(int per_second) { interval_ = Duration(1s) / per_second; }
  void set_padding(size_t bytes) { padding_ = bytes; }
  // It sends nothing for so long after a request is throttled.
  void set_backoff(Duration backoff) { backoff_ = backoff; }

 private:
  Task<> Offer(Kind kind, int keys);
  template <typename Request>
  Task<> Send(Request request);

  Cluster& cluster_;
  std::string table_;
  Duration interval_;
  size_t padding_ = 0;
  Duration backoff_{};
  Instant silent_until_ = Instant::min();
  int throttled_ = 0;
  size_t sent_ = 0;
  double units_ = 0;
  TaskScope tasks_;
};

}  // namespace roundel::sim
