#include "router/response_room.h"

#include <algorithm>
#include <array>

#include "item/limits.h"

namespace roundel::router {

size_t LargestResponseBytes(std::string_view operation) {
  static constexpr auto kMebibytes = std::to_array<std::pair<std::string_view, size_t>>({
      {"Query", 1},
      {"Scan", 1},
      {"GetRecords", 1},
      {"ReadBackup", 1},
      {"ExecuteStatement", 1},
      {"TransactGetItems", 4},
      {"ExecuteTransaction", 4},
      {"BatchExecuteStatement", 10},
      {"BatchGetItem", 16},
  });
  for (const auto& [name, mebibytes] : kMebibytes) {
    if (name == operation) return mebibytes << 20;
  }
  return 0;
}

size_t LargestResponseBytes(std::string_view operation, size_t items) {
  const size_t largest = LargestResponseBytes(operation);
  if (items == 0) return largest;
  const size_t bytes = std::min(items, item::kMaxTransactionItems) * item::kMaxItemBytes;
  return largest == 0 ? bytes : std::min(largest, bytes);
}

Task<bool> ResponseRoom::Share::Reserve(size_t bytes, Duration patience) {
  if (room_.waiters_.empty() && room_.Fits(bytes)) {
    Resize(bytes);
    co_return true;
  }
  Waiter waiter{.share = *this, .bytes = bytes, .admitted = {}};
  const uint64_t turn = room_.turns_++;
  room_.waiters_.emplace(turn, &waiter);
  room_.loop_.After(patience, [&room = room_, turn] { room.TurnAway(turn); });
  co_return co_await waiter.admitted;
}

void ResponseRoom::Share::Resize(size_t bytes) {
  room_.used_ = room_.used_ - bytes_ + bytes;
  if (bytes < std::exchange(bytes_, bytes)) room_.AdmitSoon();
}

// Not at once, because room is given back by destructors, even after the loop has stopped.
void ResponseRoom::AdmitSoon() {
  if (waiters_.empty()) return;
  loop_.Defer([this] {
    while (!waiters_.empty() && Fits(waiters_.begin()->second->bytes)) {
      Waiter& first = *waiters_.extract(waiters_.begin()).mapped();
      first.share.Resize(first.bytes);
      first.admitted.Set(true);
    }
  });
}

void ResponseRoom::TurnAway(uint64_t turn) {
  const auto entry = waiters_.extract(turn);
  if (entry.empty()) return;
  AdmitSoon();  // Those behind it may need less.
  entry.mapped()->admitted.Set(false);
}

}  // namespace roundel::router
