#pragma once

#include <cstdint>

#include "tests/sim/cluster.h"
#include "tests/sim/requests.h"

namespace roundel::sim {

// Requests of one unit or half a unit, at a steady rate through all routers in turn. Once it is
// gone the world must run no more.
class SteadyLoad {
 public:
  enum class Kind : uint8_t { kPut, kStrongGet, kEventualGet };

  SteadyLoad(Cluster& cluster, std::string table, Kind kind, int keys, int per_second);

  // Runs the world, and gives the units a second that were admitted.
  double Measure(Duration duration);

 private:
  Task<> Offer(Kind kind, int keys, Duration interval);
  template <typename Request>
  Task<> Send(Request request);

  Cluster& cluster_;
  std::string table_;
  size_t sent_ = 0;
  double units_ = 0;
  TaskScope tasks_;
};

}  // namespace roundel::sim
