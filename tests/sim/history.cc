#include "tests/sim/history.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <string>

namespace roundel::sim {
namespace {

using Calls = std::set<History::Call>;

// Changes `value` as the operation would. False if it cannot have happened to that value.
bool Perform(const Operation& operation, Value& value) {
  switch (operation.kind) {
    case Operation::Kind::kRead:
      return value == operation.value;
    case Operation::Kind::kWrite:
      value = operation.value;
      return true;
    case Operation::Kind::kSwap:
      return std::exchange(value, operation.value) == operation.expected;
    case Operation::Kind::kRefused:
      return value != operation.expected;
    case Operation::Kind::kAdd:
      value = value.value_or(0) + 1;
      return !operation.value || value == operation.value;
  }
  return false;
}

std::string Spell(const Value& value) { return value ? std::to_string(*value) : "nothing"; }

std::string Spell(const Operation& operation) {
  switch (operation.kind) {
    case Operation::Kind::kRead:
      return "a read of " + Spell(operation.value);
    case Operation::Kind::kWrite:
      return "a write of " + Spell(operation.value);
    case Operation::Kind::kSwap:
      return "a swap from " + Spell(operation.expected);
    case Operation::Kind::kRefused:
      return "a refusal to swap from " + Spell(operation.expected);
    case Operation::Kind::kAdd:
      return "an addition that gave " + Spell(operation.value);
  }
  return {};
}

// One way in which things may stand.
struct Possibility {
  Value value;
  Calls early;  // Under way, and have taken effect.
  Calls spent;  // Abandoned, and have taken effect.
};

// Leaves out a possibility if another differs only in having spent less, and so can do all it can.
class Possibilities {
 public:
  bool Add(const Possibility& possibility) {
    std::vector<Calls>& known = spent_[{possibility.value, possibility.early}];
    const Calls& spent = possibility.spent;
    const auto thriftier = [&](const Calls& other) { return std::ranges::includes(spent, other); };
    if (std::ranges::any_of(known, thriftier)) return false;
    std::erase_if(known, [&](const Calls& other) { return std::ranges::includes(other, spent); });
    known.push_back(spent);
    return true;
  }

  std::deque<Possibility> List() const {
    std::deque<Possibility> all;
    for (const auto& [state, known] : spent_) {
      for (const Calls& spent : known) all.push_back({state.first, state.second, spent});
    }
    return all;
  }

 private:
  std::map<std::pair<Value, Calls>, std::vector<Calls>> spent_;
};

}  // namespace

// Follows the history with every possibility at once, and lets operations take effect only when
// the end of one forces it.
class History::Search {
 public:
  explicit Search(const std::vector<Record>& records) : records_(records) {}

  const std::deque<Possibility>& possible() const { return possible_; }
  void Begin(Call call) { open_.insert(call); }

  // False, with nothing changed, if no possibility is left.
  bool End(Call call) {
    Possibilities seen;
    Possibilities survivors;
    for (std::deque<Possibility> queue = possible_; !queue.empty(); queue.pop_front()) {
      Possibility& possibility = queue.front();
      if (possibility.early.erase(call) > 0) {
        survivors.Add(possibility);
      } else if (seen.Add(possibility)) {
        Extend(possibility, queue);
      }
    }
    std::deque<Possibility> left = survivors.List();
    if (left.empty()) return false;
    possible_ = std::move(left);
    open_.erase(call);
    return true;
  }

 private:
  void Extend(const Possibility& from, std::deque<Possibility>& queue) const {
    // Of abandoned operations that are alike, it is enough to try one.
    std::vector<Operation> tried;
    for (const Call call : open_) {
      if (from.early.contains(call) || from.spent.contains(call)) continue;
      const auto& [operation, ended] = records_[call];
      if (!ended && std::ranges::find(tried, *operation) != tried.end()) continue;
      if (!ended) tried.push_back(*operation);
      Value value = from.value;
      if (!Perform(*operation, value)) continue;
      Possibility& next = queue.emplace_back(from);
      next.value = value;
      (ended ? next.early : next.spent).insert(call);
    }
  }

  const std::vector<Record>& records_;
  Calls open_;
  std::deque<Possibility> possible_{1};
};

History::Call History::Begin() {
  events_.push_back({records_.size(), true});
  records_.emplace_back();
  return events_.back().call;
}

void History::End(Call call, const Operation& operation) {
  records_[call] = {operation, true};
  events_.push_back({call, false});
}

void History::Abandon(Call call, const Operation& operation) { records_[call] = {operation}; }

absl::Status History::CheckLinearizable() const {
  Search search(records_);
  for (const auto& [call, begins] : events_) {
    const std::optional<Operation>& operation = records_[call].operation;
    if (begins) {
      if (operation) search.Begin(call);
    } else if (!search.End(call)) {
      return absl::DataLossError(
          fmt::format("not linearizable: call {} was {}, after the item had come to hold {}", call,
                      Spell(*operation), Spell(search.possible().front().value)));
    }
  }
  return absl::OkStatus();
}

}  // namespace roundel::sim
