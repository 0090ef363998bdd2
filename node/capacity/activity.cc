#include "node/capacity/activity.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/bytes.h"
#include "item/key.h"

namespace roundel::capacity {
namespace {

constexpr double kOddsToEvict = 8;

using cluster::kLoadHistorySteps;
using cluster::kLoadStep;

// Rates are over so many whole steps and the one under way.
constexpr int kRateSteps = 8s / kLoadStep;
constexpr int kPeriodSteps = 30s / kLoadStep;

int64_t StepOf(Instant time) { return time.time_since_epoch() / kLoadStep; }

void ListKeys(const std::vector<HotKeys::Entry>& entries,
              google::protobuf::RepeatedPtrField<wire::FlowLoad::Key>& out) {
  for (const HotKeys::Entry& entry : entries) {
    wire::FlowLoad::Key& key = *out.Add();
    key.set_start(std::string(entry.start));
    key.set_units(entry.demand.units);
    key.set_throttled_requests(entry.demand.throttled);
  }
}

}  // namespace

void HotKeys::Add(std::string_view key, Demand demand) {
  // The high bits say which partition has the key, and so differ little on one node.
  const uint64_t token = item::TokenOf(key).value;
  Set& set = sets_[token % sets_.size()];
  if (auto* slot = std::ranges::find(set.slots, token, &Slot::token); slot != set.slots.end()) {
    slot->current = slot->current + demand;
    return;
  }

  set.passed_over += demand.weight();
  Slot& weakest = *std::ranges::min_element(set.slots, {}, &Slot::weight);
  if (set.passed_over <= kOddsToEvict * weakest.weight()) return;
  set.passed_over = 0;
  weakest.token = token;
  weakest.current = demand;
  weakest.previous = {};
  weakest.start = key.substr(0, kKeptBytes);
}

void HotKeys::Age() {
  for (Set& set : sets_) {
    set.passed_over = 0;
    for (Slot& slot : set.slots) slot.previous = std::exchange(slot.current, {});
  }
}

std::vector<HotKeys::Entry> HotKeys::Hottest(size_t most) const {
  std::vector<Entry> entries;
  for (const Set& set : sets_) {
    for (const Slot& slot : set.slots) {
      if (slot.weight() > 0) entries.push_back({slot.start, slot.current + slot.previous});
    }
  }
  std::ranges::sort(entries, std::greater(),
                    [](const Entry& entry) { return entry.demand.weight(); });
  entries.resize(std::min(entries.size(), most));
  return entries;
}

Activity::Activity(Instant now) : step_(StepOf(now)), busy_step_(step_) {}

void Activity::Add(Demand demand, const Spending& spending, Instant now) {
  Advance(now);
  busy_step_ = step_;
  Step& step = StepAt(step_);
  step.units += static_cast<float>(demand.units);
  step.throttled += static_cast<float>(demand.throttled);
  current_.demand = current_.demand + demand;
  current_.exact_units += spending.exact_units;
  if (spending.key.empty()) {
    current_.scan_units += demand.units;
  } else {
    keys_.Add(spending.key, demand);
  }
  if (spending.access_key == 0) return;
  if (!access_keys_) access_keys_ = std::make_unique<HotKeys>();
  std::string token;
  AppendFixed64(token, spending.access_key);
  access_keys_->Add(token, demand);
}

wire::FlowLoad Activity::Describe(Detail detail, Instant now) {
  Advance(now);
  wire::FlowLoad load;
  DescribeRates(now, load);
  const Demand demand = current_.demand + previous_.demand;
  load.set_units(demand.units);
  load.set_throttled_requests(demand.throttled);
  load.set_exact_units(current_.exact_units + previous_.exact_units);
  load.set_scan_units(current_.scan_units + previous_.scan_units);
  ListKeys(keys_.Hottest(detail == Detail::kFull ? cluster::kMostHotKeys : 1),
           *load.mutable_keys());
  if (access_keys_) ListKeys(access_keys_->Hottest(HotKeys::kSlots), *load.mutable_access_keys());
  if (detail == Detail::kSummary) return load;

  const auto seconds = static_cast<float>(Seconds(kLoadStep));
  for (int64_t step = step_ - kLoadHistorySteps; step < step_; ++step) {
    load.add_units_history(StepAt(step).units / seconds);
    load.add_throttled_history(StepAt(step).throttled / seconds);
  }
  return load;
}

Demand Activity::MostOfOneKey(Instant now) {
  Advance(now);
  Demand most;
  for (const HotKeys::Entry& entry : keys_.Hottest(HotKeys::kSlots)) {
    most.units = std::max(most.units, entry.demand.units);
    most.throttled = std::max(most.throttled, entry.demand.throttled);
  }
  return most;
}

bool Activity::Faded(Instant now) const { return StepOf(now) - busy_step_ > kLoadHistorySteps; }

// Another loop's reading of the clock may be a little later than `now`, so it never goes back.
void Activity::Advance(Instant now) {
  const int64_t target = StepOf(now);
  if (target <= step_) return;
  for (int64_t step = std::max(step_ + 1, target - kLoadHistorySteps); step <= target; ++step) {
    StepAt(step) = {};
  }
  const int64_t periods = (target / kPeriodSteps) - (step_ / kPeriodSteps);
  for (int64_t i = 0; i < std::min<int64_t>(periods, 2); ++i) {
    previous_ = std::exchange(current_, {});
    keys_.Age();
    if (access_keys_) access_keys_->Age();
  }
  step_ = target;
}

// The clock may have begun less than the ring's length ago, so `step` can be negative.
Activity::Step& Activity::StepAt(int64_t step) {
  return steps_[(step + std::ssize(steps_)) % std::ssize(steps_)];
}

void Activity::DescribeRates(Instant now, wire::FlowLoad& load) {
  const int64_t first = step_ - kRateSteps;
  const double seconds = Seconds(now.time_since_epoch() - first * kLoadStep);
  for (int64_t step = first; step <= step_; ++step) {
    load.set_units_per_second(load.units_per_second() + (StepAt(step).units / seconds));
    load.set_throttled_per_second(load.throttled_per_second() + (StepAt(step).throttled / seconds));
  }
}

}  // namespace roundel::capacity
