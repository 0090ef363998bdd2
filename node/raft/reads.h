#pragma once

#include <algorithm>
#include <utility>

#include "node/raft/types.h"

namespace roundel::raft {

// Numbers the rounds of heartbeats that confirm reads. A read's ticket is the number of a round
// that has not begun, so no answer to an earlier heartbeat can count for it, and nothing needs to
// be kept for each read.
class ReadRounds {
 public:
  ReadTicket current() const { return current_; }
  bool unconfirmed() const { return confirmed_ < current_; }

  ReadTicket Request() {
    requested_ = true;
    return {current_.value + 1};
  }

  // Begins a round if a read is waiting for one.
  bool Begin() {
    if (!std::exchange(requested_, false)) return false;
    ++current_.value;
    return true;
  }

  // Whether it is news that a majority has answered `round`.
  bool Confirm(ReadTicket round) {
    return std::exchange(confirmed_, std::max(confirmed_, round)) < round;
  }

  // Gives up on all tickets so far.
  void Abandon() {
    Begin();
    confirmed_ = current_;
  }

 private:
  ReadTicket current_;
  ReadTicket confirmed_;
  bool requested_ = false;
};

}  // namespace roundel::raft
