#pragma once

#include <absl/container/node_hash_map.h>

#include <coroutine>
#include <list>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/id.h"
#include "base/loop.h"

namespace roundel::router {

// Has the transactions of one loop that share an item take their locks in turn. Side by side, each
// would get some of them and all would be cancelled. It is only for progress, never for safety.
class TransactionQueue {
 public:
  // A table, and an encoded key in it.
  using Item = std::pair<TableId, std::string>;

  // A place behind the earlier transactions on those items. Awaiting it ends when they have all
  // left, or else after `patience`.
  class Turn {
   public:
    Turn(TransactionQueue& queue, const std::vector<Item>& items, Duration patience);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { Leave(); }

    bool await_ready() const { return behind_ == 0; }
    void await_suspend(std::coroutine_handle<> waiter);
    void await_resume() const {}

    void Leave();

   private:
    using Lines = absl::node_hash_map<Item, std::list<Turn*>>;
    friend class TransactionQueue;

    TransactionQueue& queue_;
    const uint64_t number_;
    const Duration patience_;
    std::vector<std::pair<Lines::value_type*, std::list<Turn*>::iterator>> places_;
    // For how many of its items it is not first.
    size_t behind_ = 0;
  };

  explicit TransactionQueue(Loop& loop) : loop_(loop), id_(loop.Random() | 1) {}

  // For wire::Transaction.coordinator.
  uint64_t id() const { return id_; }

 private:
  void Resume(uint64_t number);

  Loop& loop_;
  const uint64_t id_;
  uint64_t turns_ = 0;
  Turn::Lines lines_;
  // By the numbers of their turns.
  std::map<uint64_t, std::coroutine_handle<>> waiters_;
};

}  // namespace roundel::router
