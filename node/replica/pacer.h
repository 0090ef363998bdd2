#pragma once

#include <algorithm>

#include "base/loop.h"

namespace roundel::node {

// How much of its full pace a loop's background work may take. All of it, unless users' requests
// come while the loop runs late: then it halves quickly and grows back slowly, as TCP's window
// does.
class Pacer {
 public:
  static constexpr double kLeastShare = 1.0 / 16;

  double share() const { return share_; }

  void NoteUser(Instant now) { wanted_until_ = now + 1s; }
  // For each step of background work, by how much it missed its time.
  void NoteLateness(Duration lateness, Instant now) {
    if (now >= wanted_until_) {
      share_ = 1;
    } else if (lateness > kLate) {
      share_ = std::max(share_ / 2, kLeastShare);
    } else {
      share_ = std::min(share_ + kGrowth, 1.0);
    }
  }

 private:
  static constexpr Duration kLate = 1500us;
  // So that the share settles where about one step in a hundred is late.
  static constexpr double kGrowth = 1.0 / 1024;

  double share_ = 1;
  Instant wanted_until_ = Instant::min();
};

}  // namespace roundel::node
