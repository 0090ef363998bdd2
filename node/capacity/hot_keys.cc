#include "node/capacity/hot_keys.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "item/key.h"

namespace roundel::capacity {
namespace {

constexpr double kOddsToEvict = 8;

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

}  // namespace roundel::capacity
