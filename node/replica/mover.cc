#include "node/replica/mover.h"

#include <algorithm>

#include "cluster/layout.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

// A newcomer that acknowledges a fresh entry this soon will not hold up commits once it votes.
constexpr Duration kLongestLap = 1s;
// Writes wait while a leader hands over, so one that fails to must not try again at once.
constexpr Duration kRestAfterHandOver = 3s;
constexpr Duration kReportEndTimeout = 2s;

}  // namespace

void Mover::Step(Leadership& leadership) {
  const wire::Partition& plan = replica_.plan();
  if (!plan.has_move() || busy() || host_.loop().Now() < rest_until_) return;
  const std::string key = store::EpochKey(replica_.id());
  const uint64_t entered = store::DecodeNumber(leadership.Latest(key));
  if (entered < plan.epoch()) {
    lap_ = {};
    EnterEpoch(leadership);
  }
  const raft::Raft& raft = replica_.raft();
  if (entered != plan.epoch() || store::DecodeNumber(host_.store().Get(key)) != entered ||
      raft.DescribeApplied().membership != raft.membership()) {
    return;
  }
  if (const raft::Member* stray = FindStray()) {
    Remove(stray->replica.value);
  } else if (plan.move().cancelled()) {
    Undo(plan.move());
  } else {
    Advance(plan.move(), leadership);
  }
}

void Mover::EnterEpoch(Leadership& leadership) {
  store::Batch changes;
  changes.Put(store::EpochKey(replica_.id()), store::EncodeNumber(replica_.plan().epoch()));
  leadership.Propose(std::move(changes), nullptr);
}

void Mover::Advance(const wire::Move& move, Leadership& leadership) {
  const raft::Member* newcomer = Find(move.add().replica());
  const raft::Member* departing = Find(move.remove());
  if (move.has_add() && newcomer == nullptr) {
    raft::Membership next = replica_.raft().membership();
    next.push_back({{move.add().replica()}, {move.add().node()}, /*voter=*/false});
    replica_.ChangeMembership(std::move(next));
  } else if (newcomer != nullptr && !newcomer->voter) {
    if (!KeepsPace(newcomer->replica, leadership) || !OthersAreInSync({move.remove()})) return;
    // Four voters of which one is down would need all of the other three.
    const std::optional<raft::FollowerStatus> status = replica_.FindFollower({move.remove()});
    if (status && !status->live) {
      Remove(move.remove());
    } else {
      Promote(move.add().replica());
    }
  } else if (departing != nullptr) {
    if (OthersAreInSync(departing->replica)) Remove(move.remove());
  } else {
    tasks_.Spawn(ReportEnd());
  }
}

void Mover::Undo(const wire::Move& move) {
  const raft::Member* newcomer = Find(move.add().replica());
  // A voter stays unless the group is whole without it.
  if (newcomer == nullptr || (newcomer->voter && Find(move.remove()) == nullptr)) {
    tasks_.Spawn(ReportEnd());
  } else {
    Remove(move.add().replica());
  }
}

bool Mover::KeepsPace(raft::ReplicaId newcomer, Leadership& leadership) {
  const std::optional<raft::FollowerStatus> status = replica_.FindFollower(newcomer);
  if (!status || !status->live || status->match < lap_.entry) return false;
  const Instant now = host_.loop().Now();
  if (lap_.entry != raft::LogIndex{} && now - lap_.began <= kLongestLap) return true;
  lap_ = {leadership.next_index(), now};
  EnterEpoch(leadership);
  return false;
}

bool Mover::OthersAreInSync(raft::ReplicaId departing) const {
  return std::ranges::all_of(replica_.raft().Followers(), [&](const raft::FollowerStatus& other) {
    return other.member.replica == departing || replica_.InSync(other);
  });
}

const raft::Member* Mover::Find(uint64_t replica) const {
  const raft::Membership& members = replica_.raft().membership();
  const auto found = std::ranges::find(members, raft::ReplicaId{replica}, &raft::Member::replica);
  return found != members.end() ? &*found : nullptr;
}

// A recovery from an old copy of the catalog can forget a move that has begun.
const raft::Member* Mover::FindStray() const {
  for (const raft::Member& member : replica_.raft().membership()) {
    const wire::Placement* planned = cluster::PlacementOn(replica_.plan(), member.node);
    if (planned == nullptr || planned->replica() != member.replica.value) return &member;
  }
  return nullptr;
}

void Mover::Promote(uint64_t replica) {
  raft::Membership next = replica_.raft().membership();
  for (raft::Member& member : next) member.voter = member.voter || member.replica.value == replica;
  replica_.ChangeMembership(std::move(next));
}

// A leader leaves its own removal to its successor.
void Mover::Remove(uint64_t replica) {
  if (replica == replica_.raft().self().replica.value) {
    replica_.HandOver();
    rest_until_ = host_.loop().Now() + kRestAfterHandOver;
    return;
  }
  raft::Membership next = replica_.raft().membership();
  std::erase_if(next, [&](const raft::Member& member) { return member.replica.value == replica; });
  replica_.ChangeMembership(std::move(next));
}

// It is said again on each tick until the catalog shows that it was heard.
Task<> Mover::ReportEnd() {
  wire::Request request;
  wire::CatalogChange::EndMove& end = *request.mutable_catalog_change()->mutable_end_move();
  end.set_partition(replica_.id().value);
  end.set_epoch(replica_.plan().epoch());
  for (const raft::Member& member : replica_.raft().membership()) {
    end.add_replicas(member.replica.value);
  }
  const Instant deadline = host_.loop().Now() + kReportEndTimeout;
  (co_await host_.proxy().CallCatalog(std::move(request), deadline)).IgnoreError();
}

}  // namespace roundel::node
