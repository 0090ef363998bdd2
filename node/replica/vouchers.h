#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "base/id.h"
#include "roundel/wire/replication.pb.h"

namespace roundel::node {

// Lets idle groups do without heartbeats. A leader's last heartbeat carries a *voucher* from its
// loop. The follower then stops its election timer, and relies on the loop's *beats*, of which one
// stands for all the groups that the loop leads. A beat names the groups that the loop has stopped
// leading. So a follower must wake if its group is named, if a beat is missed, or if none comes.
//
// Only how soon a leader is replaced depends on this. A read is still confirmed by heartbeats.
//
// One loop keeps here both the vouchers that it gives and those that it holds.
class Vouchers {
 public:
  // Names the loop that gave a voucher.
  using Giver = Id<struct GiverTag>;

  // After so many ticks without a beat, or a heartbeat, a follower asks after its leader. That is
  // well before it would campaign.
  static constexpr int kPatienceTicks = 10;

  // The argument must be random, and not zero.
  explicit Vouchers(Giver self) { beat_.set_loop(self.value); }

  wire::Beat Give(NodeId holder);
  void Withdraw(PartitionId group) { beat_.add_withdrawn(group.value); }
  // Each beat is to go to these. The loop drops those that are no longer members.
  std::set<NodeId>& holders() { return holders_; }
  // Once a tick. Gives a beat if one is due.
  std::optional<wire::Beat> NextBeat();

  // False if a later beat has come, which may have withdrawn it.
  bool Accept(const wire::Beat& voucher);
  // False if a beat has been missed, so that all the giver's vouchers are void.
  bool Hear(const wire::Beat& beat);
  // Once a tick. Gives those whose vouchers have just become void by their silence.
  std::vector<Giver> TakeSilent();

 private:
  struct Heard {
    uint64_t number = 0;
    int silent_ticks = 0;
  };

  // With the number of the last that was sent.
  wire::Beat beat_;
  int ticks_ = 0;
  std::set<NodeId> holders_;
  std::map<Giver, Heard> givers_;
};

}  // namespace roundel::node
