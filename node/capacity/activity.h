#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "cluster/load.h"
#include "roundel/wire/load.pb.h"

namespace roundel::capacity {

// What was asked of a table: served, or refused for want of capacity.
struct Demand {
  double units = 0;
  uint64_t throttled = 0;

  // What a throttled request would have cost is unknown, so it counts as one unit.
  double weight() const { return units + static_cast<double>(throttled); }
  Demand operator+(const Demand& other) const {
    return {units + other.units, throttled + other.throttled};
  }
};

// Finds the partition keys that are most in demand, in fixed memory and constant time.
//
// A key's token picks a set of four slots. A key that has a slot is counted exactly. The demand for
// all others adds up against the set's weakest key, and whichever tips it past eight times that
// key's own takes the slot. So counts are never too high, and even load shows no hot key.
class HotKeys {
 public:
  // Of an encoded key: the token, and the start of the partition key.
  static constexpr size_t kKeptBytes = sizeof(uint64_t) + 128;

  static constexpr size_t kSlots = 32;

  struct Entry {
    std::string_view start;
    Demand demand;
  };

  // `key` is an encoded key, or any start of one that includes the partition key.
  void Add(std::string_view key, Demand demand);
  // Begins a period, and forgets the one before last.
  void Age();

  // Over this period and the last, hottest first. The views last until the next change.
  std::vector<Entry> Hottest(size_t most) const;

 private:
  struct Slot {
    uint64_t token = 0;
    Demand current;
    Demand previous;
    std::string start;

    double weight() const { return current.weight() + previous.weight(); }
  };
  struct Set {
    std::array<Slot, 4> slots;
    double passed_over = 0;
  };

  std::array<Set, kSlots / 4> sets_;
};

// What a request's units went on, and for whom.
struct Spending {
  // The encoded key; empty for a scan.
  std::string_view key;
  // What the units would be if the size were not rounded up.
  double exact_units = 0;
  // As in wire::Request.
  uint64_t access_key = 0;
};

// The last few minutes of one table's reads, or of its writes, on one node. It is for people to
// look at: nothing is decided by it.
class Activity {
 public:
  enum class Detail : uint8_t { kSummary, kFull };

  explicit Activity(Instant now);

  void Add(Demand demand, const Spending& spending, Instant now);
  wire::FlowLoad Describe(Detail detail, Instant now);
  // The most units of any one partition key, and the most throttled requests of any.
  Demand MostOfOneKey(Instant now);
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
  // Each is counted as a key that has only a token. Null until a request has had one.
  std::unique_ptr<HotKeys> access_keys_;
};

}  // namespace roundel::capacity
