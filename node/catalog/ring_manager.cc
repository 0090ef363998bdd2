#include "node/catalog/ring_manager.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "cluster/layout.h"
#include "node/catalog/records.h"
#include "node/catalog/required_encryption.h"

namespace roundel::node {
namespace {

constexpr Duration kRingManagerTick = 50ms;
constexpr int kTicksBetweenReviews = 20;
// Nodes report every second.
constexpr Duration kSuspectAfter = 4s;
constexpr Duration kLeastSlowness = 15ms;
constexpr int kSlownessFactor = 4;
constexpr Duration kSlowAfter = 2s;
// Long, since a node may be prompt only for as long as it does not lead.
constexpr Duration kPromptAfter = 30s;
constexpr Duration kAbandonNewcomerAfter = 30s;
constexpr Duration kPauseAfterCancel = 3s;
constexpr Duration kPauseAfterFailedSplit = 15s;
// Each reads its partition through.
constexpr int kSplitsAtOncePerNode = 2;
constexpr Duration kShortestCooldown = 5s;
constexpr Duration kLongestCooldown = 1h;

void SpreadLeaders(const cluster::Loads& loads, wire::Cluster& cluster) {
  if (std::ranges::any_of(cluster.ring(), &wire::Partition::has_move)) return;
  std::vector<ring::Group> groups = cluster::OutlineRing(cluster, loads);
  if (!ring::SpreadLeaders(groups)) return;
  for (int i = 0; i < cluster.ring_size(); ++i) {
    auto& replicas = *cluster.mutable_ring(i)->mutable_replicas();
    const NodeId leader = groups[i].replicas.front();
    std::iter_swap(replicas.begin(),
                   std::ranges::find(replicas, leader.value, &wire::Placement::node));
  }
}

// With the fence, no leader that knows only the old level acts after one that knows the new.
void FinishUpgrade(wire::Cluster& cluster, CatalogEdit& edit) {
  const auto ready = [&](const wire::Member& member) {
    return member.format() >= cluster.next_level();
  };
  if (cluster.next_level() == 0 || !std::ranges::all_of(cluster.members(), ready)) return;
  LogInfo("the cluster is now at level {}", cluster.next_level());
  cluster.set_level(cluster.next_level());
  cluster.clear_next_level();
  edit.RaiseFence();
}

}  // namespace

void RingManager::Hear(const wire::NodeReport& report, const cluster::Catalog& catalog) {
  const wire::Member& member = report.member();
  const NodeId id{member.id()};
  if (cluster::WasDecommissioned(catalog.cluster(), id) ||
      cluster::WasGivenUp(catalog.cluster(), id)) {
    return;
  }
  if (catalog.FindMember(id) == nullptr && !CheckEncryptsIfRequired(member, catalog).ok()) return;
  News& news = news_[id];
  if (!news.report || news.report->SerializeAsString() != member.SerializeAsString()) ReviewSoon();
  for (const wire::PartitionLoad& load : report.loads()) loads_.Hear(load);
  news.report = member;
  news.silence = {};
  news.lateness = std::chrono::microseconds(report.lateness_micros());
}

// When all are busy, moving leaders helps nobody.
bool RingManager::IsFarBehind(NodeId node) const {
  const Duration lateness = news_.at(node).lateness;
  if (lateness < kLeastSlowness) return false;
  std::vector<Duration> others;
  for (const auto& [id, news] : news_) {
    if (id != node && news.report && news.silence < kSuspectAfter) others.push_back(news.lateness);
  }
  std::ranges::sort(others);
  return !others.empty() && lateness > kSlownessFactor * others[others.size() / 2];
}

void RingManager::Tick(Leadership& leadership) {
  for (auto& [id, news] : news_) {
    news.silence += kRingManagerTick;
    const bool behind = IsFarBehind(id);
    news.slow_for = behind ? news.slow_for + kRingManagerTick : 0s;
    news.prompt_for = behind ? 0s : news.prompt_for + kRingManagerTick;
    if (news.slow_for == kSlowAfter) ReviewSoon();
  }
  for (auto& [id, cooldown] : cooldowns_) cooldown.left -= kRingManagerTick;
  for (auto& [id, attempt] : attempts_) {
    if (attempt.pause_left) *attempt.pause_left -= kRingManagerTick;
  }
  if (++ticks_ % kTicksBetweenReviews == 0 && MayHaveWork()) ReviewSoon();
  if (!review_due_ || leadership.full()) return;
  review_due_ = false;

  CatalogEdit edit(leadership);
  wire::Cluster cluster = edit.cluster();
  const std::string before = cluster.SerializeAsString();
  Admit(cluster);
  UpdateMembers(cluster);
  CancelHopelessMoves(cluster);
  DismissEmptyMembers(cluster);
  FinishUpgrade(cluster, edit);
  const std::set<NodeId> suspects = Suspects();
  const cluster::Loads loads = loads_.Loads();
  BeginSplits(loads, suspects, cluster);
  BeginMoves(loads, suspects, cluster);
  if (suspects.empty()) SpreadLeaders(loads, cluster);
  const bool changed = cluster.SerializeAsString() != before;
  at_rest_ = !changed && suspects.empty() &&
             std::ranges::none_of(cluster::GroupsOf(cluster), &wire::Partition::has_move) &&
             std::ranges::none_of(cluster.members(), &wire::Member::slow);
  if (!changed) return;
  edit.PutCluster(cluster);
  leadership.Propose(std::move(edit).Finish(), nullptr);
}

// Once a second. A review of thousands of partitions would be most of what an idle node does.
bool RingManager::MayHaveWork() {
  const bool pausing = !splits_.empty() || std::ranges::any_of(cooldowns_, [](const auto& entry) {
    return entry.second.left > -1s;
  }) || std::ranges::any_of(attempts_, [](const auto& entry) {
    return entry.second.pause_left.value_or(-1s) > -1s;
  });
  std::erase_if(splits_, [](auto& entry) { return entry.second.age >= kPauseAfterFailedSplit; });
  for (auto& [id, attempt] : splits_) attempt.age += kTicksBetweenReviews * kRingManagerTick;
  const bool news = loads_.Advance();
  return news || pausing || !at_rest_ || !Suspects().empty();
}

void RingManager::Admit(wire::Cluster& cluster) {
  std::erase_if(
      news_, [&](const auto& entry) { return cluster::WasDecommissioned(cluster, entry.first); });
  for (const auto& [id, news] : news_) {
    if (!news.report || news.report->dead() ||
        cluster::LevelOf(news.report->level()) < cluster.level() ||
        std::ranges::count(cluster.members(), id.value, &wire::Member::id) > 0) {
      continue;
    }
    // A new node at a member's address is that machine with an emptied disk: no need to wait.
    for (const wire::Member& member : cluster.members()) {
      if (member.address() != news.report->address()) continue;
      news_[{member.id()}].silence = cluster::DeadAfter(cluster.settings()) + kSuspectAfter;
    }
    LogInfo("{} joins the cluster", news.report->address());
    *cluster.add_members() = *news.report;
  }
}

void RingManager::UpdateMembers(wire::Cluster& cluster) {
  const Duration dead_after = std::max(cluster::DeadAfter(cluster.settings()), kSuspectAfter);
  for (wire::Member& member : *cluster.mutable_members()) {
    const News& news = news_[{member.id()}];
    if (news.silence >= kSuspectAfter) {
      if (news.silence >= dead_after && !member.dead()) {
        LogWarning("{} is taken for dead, and its replicas will be rebuilt", member.address());
        member.set_dead(true);
      }
      member.set_disk_full(false);
    } else if (news.report) {
      const bool leaving = member.leaving();
      const bool slow =
          member.slow() ? news.prompt_for < kPromptAfter : news.slow_for >= kSlowAfter;
      if (slow && !member.slow()) LogWarning("{} is slow, so others will lead", member.address());
      member = *news.report;
      member.set_leaving(leaving);
      member.set_slow(slow);
    }
  }
}

// A group has one move at a time, so one that cannot end would stand in the way of its repair.
void RingManager::CancelHopelessMoves(wire::Cluster& cluster) {
  std::set<uint64_t> dead;
  std::set<uint64_t> full;
  std::set<uint64_t> unfit;
  for (const wire::Member& member : cluster.members()) {
    if (member.dead()) dead.insert(member.id());
    if (member.disk_full()) full.insert(member.id());
    if (member.dead() || member.leaving() || member.disk_full() ||
        news_[{member.id()}].silence >= kAbandonNewcomerAfter) {
      unfit.insert(member.id());
    }
  }
  for (wire::Partition* group : cluster::GroupsOf(cluster)) {
    if (!group->has_move() || group->move().cancelled()) continue;
    const auto dead_and_staying = [&](const wire::Placement& replica) {
      return dead.contains(replica.node()) && replica.replica() != group->move().remove();
    };
    const uint64_t receiver = group->move().add().node();
    if (full.contains(receiver)) BeginCooldown({receiver});
    if (unfit.contains(receiver) || std::ranges::any_of(group->replicas(), dead_and_staying)) {
      group->mutable_move()->set_cancelled(true);
      group->set_epoch(group->epoch() + 1);
    }
  }
}

// One that was only dead may come back, and joins as an empty node.
void RingManager::DismissEmptyMembers(wire::Cluster& cluster) {
  const std::vector<wire::Partition*> groups = cluster::GroupsOf(cluster);
  auto& members = *cluster.mutable_members();
  for (auto member = members.begin(); member != members.end();) {
    const NodeId id{member->id()};
    const auto held = [&](const wire::Partition* group) {
      return cluster::PlacementOn(*group, id);
    };
    if ((!member->dead() && !member->leaving()) || std::ranges::any_of(groups, held)) {
      ++member;
      continue;
    }
    LogInfo("{} has left the cluster", member->address());
    if (member->leaving()) cluster.add_decommissioned(id.value);
    news_.erase(id);
    member = members.erase(member);
  }
}

void RingManager::BeginCooldown(NodeId node) {
  Cooldown& cooldown = cooldowns_[node];
  if (cooldown.left > 0s) return;
  cooldown.left = cooldown.length =
      std::clamp(2 * cooldown.length, kShortestCooldown, kLongestCooldown);
}

// A request to rebuild a replica cancels its group's move, and is then repeated. If the next move
// always began before that, it would be cancelled too, for ever.
bool RingManager::PausesAfterCancelledMove(const wire::Partition& group) {
  const auto found = attempts_.find({group.id()});
  if (found == attempts_.end()) return false;
  Attempt& attempt = found->second;
  if (std::ranges::count(group.replicas(), attempt.newcomer, &wire::Placement::replica) > 0 ||
      std::cmp_less(group.replicas_size(), ring::kReplicas)) {
    return false;
  }
  attempt.pause_left = attempt.pause_left.value_or(kPauseAfterCancel);
  return attempt.pause_left > 0s;
}

void RingManager::BeginSplits(const cluster::Loads& loads, const std::set<NodeId>& suspects,
                              wire::Cluster& cluster) {
  int64_t room = (kSplitsAtOncePerNode * cluster.members_size()) -
                 std::ranges::count_if(cluster.ring(), &wire::Partition::has_split);
  for (const auto& [id, by_load] : cluster::DueSplits(cluster, loads, suspects)) {
    if (room <= 0) return;
    wire::Partition& parent = *cluster::FindGroupIn(cluster, {id});
    // With its tokens as they were, its leader has given up on the last.
    const auto last = splits_.find({id});
    if (last != splits_.end() && last->second.last_token == parent.last_token()) continue;
    splits_[{id}] = {parent.last_token()};
    cluster::BeginSplit(cluster, parent, by_load ? wire::Split::LOAD : wire::Split::BYTES);
    --room;
  }
}

void RingManager::BeginMoves(const cluster::Loads& loads, const std::set<NodeId>& suspects,
                             wire::Cluster& cluster) {
  wire::Cluster as_planned = cluster;
  for (wire::Member& member : *as_planned.mutable_members()) {
    const auto cooldown = cooldowns_.find({member.id()});
    if (cooldown != cooldowns_.end() && cooldown->second.left > 0s) member.set_disk_full(true);
  }
  for (const auto& [id, move] :
       cluster::DueMoves(as_planned, loads, suspects, loads_.complete(cluster))) {
    wire::Partition& group = *cluster::FindGroupIn(cluster, {id});
    if (PausesAfterCancelledMove(group)) continue;
    const uint64_t departing =
        move.from != NodeId{} ? cluster::PlacementOn(group, move.from)->replica() : 0;
    cluster.set_last_replica(cluster.last_replica() + 1);
    attempts_[{group.id()}] = {.newcomer = cluster.last_replica()};
    group.set_epoch(group.epoch() + 1);
    group.mutable_move()->set_remove(departing);
    group.mutable_move()->mutable_add()->set_replica(cluster.last_replica());
    group.mutable_move()->mutable_add()->set_node(move.to.value);
  }
}

std::set<NodeId> RingManager::Suspects() const {
  std::set<NodeId> suspects;
  for (const auto& [id, news] : news_) {
    if (!news.report || news.silence >= kSuspectAfter) suspects.insert(id);
  }
  return suspects;
}

}  // namespace roundel::node
