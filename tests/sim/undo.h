#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tests/sim/workload.h"

namespace roundel::sim {

using cluster::Stamp;

v1::UpdateContinuousBackupsRequest SetRecovery(std::string table, Duration period);
router::RestoreTableToPointInTimeRequest RestoreTo(std::string source, std::string target,
                                                   std::optional<Stamp> time);

// The values that an item may have held, by what was asked of it and when.
class Timeline {
 public:
  struct Write {
    // A rewind writes one of several.
    std::set<Value> values;
    Stamp began = 0;
    // When it was known to be made, if it ever was.
    Stamp ended = cluster::kEndOfTime;
    bool rejected = false;
  };

  // The reference stays valid.
  Write& Begin(std::set<Value> values, Stamp now) {
    return writes_.emplace_back(Write{std::move(values), now});
  }
  // At any moment within `skew` of the time.
  std::set<Value> At(Stamp time, Stamp skew) const;

 private:
  // It is absent at first.
  std::deque<Write> writes_{Write{{Value()}, 0, 0}};
};

// Puts, deletes and transfers on two tables with point-in-time recovery, which are read, restored
// and rewound to random times. Each item must be as it was near that time, and the accounts' total
// must never change. The world's clocks must agree.
class Undo final : public Workload {
 public:
  explicit Undo(Cluster& cluster);

 private:
  // The items of both tables, by their partition keys.
  using State = std::map<std::string, Value>;
  struct Copy {
    std::string suffix;
    Stamp time = 0;
  };

  Task<> Step() override;
  absl::Status Check() override;

  Task<> AnyRequest();
  // One client at a time has one.
  Task<> AnyErrand();
  Task<> Protect();
  Task<> Write();
  Task<> Pay();
  Task<> Audit();
  Task<> ReadPast();
  Task<> Restore();
  Task<> Rewind();
  // Applies to `state` the items at `time` or, with `since`, the changes. Says whether it could.
  Task<bool> Read(Stamp time, Stamp since, State& state);

  void Judge(const std::string& what, Stamp time, const State& state);
  absl::Status CheckCopy(const Copy& copy);
  Stamp Now();
  Stamp AnyTime();

  std::vector<std::string> tables_;
  Duration period_;
  std::vector<Key> accounts_;
  std::vector<Key> registers_;
  std::map<std::string, Timeline> timelines_;
  // Once both tables' windows are known to be open.
  std::optional<Stamp> earliest_;
  std::vector<Copy> copies_;
  bool busy_ = false;
};

}  // namespace roundel::sim
