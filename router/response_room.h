#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>
#include <utility>

#include "base/task.h"

namespace roundel::router {

// About how many bytes of items the response to `operation`, such as "Query", can hold. Zero for
// the operations that answer with one item at most, which need no room.
size_t LargestResponseBytes(std::string_view operation);
// The same for a request that says how many `items` it can be answered with. Zero if it does not.
size_t LargestResponseBytes(std::string_view operation, size_t items);

// Bounds the large responses of one loop. A short request can have an answer of 16 MB, so it takes
// room for the largest before it runs, and waits its turn if there is none. The door's bound on
// requests is the bound on those that wait.
class ResponseRoom {
 public:
  // A part of the room, which returns to it when this is destroyed.
  class Share {
   public:
    explicit Share(ResponseRoom& room) : room_(room) {}
    Share(Share&& other) noexcept : room_(other.room_), bytes_(std::exchange(other.bytes_, 0)) {}
    ~Share() {
      if (bytes_ > 0) Resize(0);
    }

    // Yields false, and takes nothing, if its turn has not come within `patience`.
    Task<bool> Reserve(size_t bytes, Duration patience);
    // For a response that exists, so it succeeds even if that overfills the room.
    void Resize(size_t bytes);
    size_t bytes() const { return bytes_; }

   private:
    ResponseRoom& room_;
    size_t bytes_ = 0;
  };

  // It must last as long as the loop runs.
  ResponseRoom(Loop& loop, size_t bytes) : loop_(loop), capacity_(bytes) {}

 private:
  struct Waiter {
    Share& share;
    size_t bytes;
    Eventual<bool> admitted;
  };

  bool Fits(size_t bytes) const { return used_ + bytes <= capacity_; }
  void AdmitSoon();
  void TurnAway(uint64_t turn);

  Loop& loop_;
  size_t capacity_;
  size_t used_ = 0;
  uint64_t turns_ = 0;
  std::map<uint64_t, Waiter*> waiters_;  // By turn.
};

}  // namespace roundel::router
