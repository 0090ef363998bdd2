#include "router/ops/transactions/transaction_queue.h"

namespace roundel::router {

// It joins all its lines at once, so they agree on one order.
TransactionQueue::Turn::Turn(TransactionQueue& queue, const std::vector<Item>& items,
                             Duration patience)
    : queue_(queue), number_(queue.turns_++), patience_(patience) {
  places_.reserve(items.size());
  for (const Item& item : items) {
    Lines::value_type& entry = *queue_.lines_.try_emplace(item).first;
    std::list<Turn*>& line = entry.second;
    if (!line.empty()) ++behind_;
    places_.emplace_back(&entry, line.insert(line.end(), this));
  }
}

void TransactionQueue::Turn::await_suspend(std::coroutine_handle<> waiter) {
  queue_.waiters_.emplace(number_, waiter);
  queue_.loop_.After(patience_, [&queue = queue_, number = number_] { queue.Resume(number); });
}

void TransactionQueue::Turn::Leave() {
  for (const auto& [entry, place] : std::exchange(places_, {})) {
    std::list<Turn*>& line = entry->second;
    const bool was_first = place == line.begin();
    line.erase(place);
    if (line.empty()) {
      queue_.lines_.erase(queue_.lines_.find(entry->first));
    } else if (was_first && --line.front()->behind_ == 0) {
      queue_.loop_.Defer([&queue = queue_, next = line.front()->number_] { queue.Resume(next); });
    }
  }
}

void TransactionQueue::Resume(uint64_t number) {
  if (const auto waiter = waiters_.extract(number)) waiter.mapped().resume();
}

}  // namespace roundel::router
