#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/id.h"
#include "roundel/wire/replication.pb.h"

namespace roundel::node {

// Lets idle groups do without heartbeats. An idle leader's heartbeat carries a *voucher* from its
// loop. The follower then stops its election timer for the rest of the term, and relies on the
// loop's *beats*, of which one stands for all the groups that the loop leads. A beat names the
// groups that the loop has stopped leading. So a follower must wake if its group is named, if a
// beat is missed, or if none comes. Its own loop beats too, so that a leader finds out when it is
// cut off.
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

  struct Due {
    // To go to each of peers().
    std::optional<wire::Beat> beat;
    // These have just been silent for too long, so the givers' vouchers are void.
    std::vector<Giver> silent_givers;
    std::vector<NodeId> silent_peers;
  };

  // `self` must be random, and not zero.
  Vouchers(NodeId node, Giver self);

  wire::Beat Give(NodeId holder);
  void Withdraw(PartitionId group) { beat_.add_withdrawn(group.value); }

  // False if a later beat has come, which may have withdrawn it.
  bool Accept(NodeId from, const wire::Beat& voucher);
  // False if a beat has been missed, so that all the giver's vouchers are void.
  bool Hear(const wire::Beat& beat);

  Due Tick();
  // The nodes that it has exchanged vouchers with, and for how many ticks each has been silent. The
  // loop drops those that are no longer members.
  std::map<NodeId, int64_t>& peers() { return peers_; }

 private:
  struct Heard {
    uint64_t number = 0;
    int silent_ticks = 0;
  };

  // With the number of the last that was sent.
  wire::Beat beat_;
  int ticks_ = 0;
  std::map<NodeId, int64_t> peers_;
  std::map<Giver, Heard> givers_;
};

}  // namespace roundel::node
