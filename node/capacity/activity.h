#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/time.h"
#include "cluster/load.h"
#include "node/capacity/hot_keys.h"
#include "roundel/wire/load.pb.h"

namespace roundel::capacity {

// What a request's units went on.
struct Spending {
  // The encoded key; empty for a scan.
  std::string_view key;
  // What the units would be if the size were not rounded up.
  double exact_units = 0;
};

// The last few minutes of one table's reads, or of its writes, on one node. It is for people to
// look at: nothing is decided by it.
class Activity {
 public:
  enum class Detail : uint8_t { kSummary, kFull };

  explicit Activity(Instant now);

  void Add(Demand demand, const Spending& spending, Instant now);
  wire::FlowLoad Describe(Detail detail, Instant now);
  // Whether it has nothing left to describe.
  bool Faded(Instant now) const;

 private:
  struct Step {
    float units = 0;
    float throttled = 0;
  };
  struct Period {
    Demand demand;
    double exact_units = 0;
    double scan_units = 0;
  };

  void Advance(Instant now);
  Step& StepAt(int64_t step);
  void DescribeRates(Instant now, wire::FlowLoad& load);

  // The number of the step under way, and of the last in which anything was added.
  int64_t step_;
  int64_t busy_step_;
  // A ring of the whole steps and the one under way.
  std::array<Step, cluster::kLoadHistorySteps + 1> steps_;
  Period current_;
  Period previous_;
  HotKeys keys_;
};

}  // namespace roundel::capacity
