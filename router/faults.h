#pragma once

#include <cstdint>
#include <mutex>
#include <random>
#include <string_view>

namespace roundel::router {

// Each share is from 0 to 1.
struct FaultRates {
  // Of the requests on items, those that are throttled.
  double throttles = 0;
  // Of the items of a batch, after its first, those that are left unprocessed.
  double unprocessed = 0;
  uint64_t seed = 0;
};

// Chooses what `roundel dev` refuses on purpose, so that people can test their retries. The same
// requests in the same order meet the same faults. Any thread may call any method.
class Faults {
 public:
  // Begins the sequence of that seed again.
  void Restart(const FaultRates& rates);

  // Only operations on items draw, so that waiting for a table does not shift the sequence.
  bool Throttles(std::string_view operation);
  bool LeavesUnprocessed() { return Draw(&FaultRates::unprocessed); }

 private:
  bool Draw(double FaultRates::* share);

  std::mutex mu_;
  FaultRates rates_;        // Guarded by mu_.
  std::mt19937_64 random_;  // Guarded by mu_.
};

}  // namespace roundel::router
