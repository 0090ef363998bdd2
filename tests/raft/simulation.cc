#include "tests/raft/simulation.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <memory>
#include <random>

namespace roundel::raft {
namespace {

constexpr int kSteps = 4000;
constexpr int kHealingTicks = 400;
constexpr size_t kMaxReplicas = 9;  // Removed ones too, since they keep running.

class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  uint64_t Below(uint64_t bound) { return random_() % bound; }
  int Between(int min, int max) { return min + static_cast<int>(Below(max - min + 1)); }
  bool Percent(int chance) { return Between(0, 99) < chance; }

 private:
  std::mt19937_64 random_;
};

// Short waits and small budgets, so that a run meets every limit.
Options RandomOptions(Dice& dice) {
  return {.heartbeat_ticks = dice.Between(1, 2),
          .min_election_ticks = 5,
          .max_election_ticks = 10,
          .probe_ticks = dice.Between(1, 4),
          .stall_ticks = dice.Between(8, 30),
          .snapshot_pause_ticks = dice.Between(0, 6),
          .max_append_bytes = dice.Below(120),
          .max_inflight_entries = 1 + dice.Below(16),
          .max_inflight_bytes = dice.Below(400),
          .max_apply_bytes = dice.Below(200),
          .max_cache_bytes = dice.Below(300)};
}

class Simulation {
 public:
  Simulation(uint64_t seed, Tally& tally, Sabotage sabotage)
      : dice_(seed),
        tally_(tally),
        sabotage_(sabotage),
        group_{std::array<size_t, 8>{1, 2, 3, 3, 3, 3, 4, 5}[dice_.Below(8)], RandomOptions(dice_),
               seed, tally} {
    if (sabotage == Sabotage::kLyingDisks) group_.MakeDisksLie();
    ChooseMix();
  }

  std::string Run() {
    for (int step = 0; step < kSteps && Sound(); ++step) Step();
    if (Sound()) Heal();
    if (Sound()) ExpectService();
    for (const Replica& replica : group_.replicas()) {
      tally_.entries_read_back += replica.disk.entries_read();
    }
    return group_.checker().violation();
  }

 private:
  using Action = void (Simulation::*)();

  bool Sound() { return group_.checker().violation().empty(); }

  // Each seed leaves some faults out and leans on others: an even mix of all of them would seldom
  // let a group get far enough to be hurt.
  void ChooseMix() {
    const auto add = [&](Action action, int weight) {
      actions_.insert(actions_.end(), weight, action);
    };
    const auto sometimes = [&](int max) { return dice_.Percent(30) ? 0 : dice_.Between(1, max); };
    add(&Simulation::Tick, 200);
    add(&Simulation::Sync, dice_.Between(100, 500));
    add(&Simulation::Propose, dice_.Between(10, 100));
    add(&Simulation::Read, dice_.Between(10, 60));
    add(&Simulation::Restart, 20);
    add(&Simulation::Reconnect, 4);
    add(&Simulation::ResumeDisk, 10);
    add(&Simulation::ReleaseDelayed, 10);
    add(&Simulation::Compact, sometimes(30));
    add(&Simulation::ChangeMembership, sometimes(30));
    add(&Simulation::Transfer, sometimes(6));
    add(&Simulation::Campaign, sometimes(10));
    add(&Simulation::BreakLink, sometimes(20));
    add(&Simulation::Partition, sometimes(5));
    add(&Simulation::CutOneWay, sometimes(6));
    add(&Simulation::Crash, sometimes(8));
    add(&Simulation::CutPower, dice_.Percent(25) ? 1 : 0);
    add(&Simulation::StallDisk, sometimes(4));
    loss_percent_ = sometimes(15);
    duplicate_percent_ = sometimes(10);
    reorder_percent_ = sometimes(50);
    delay_percent_ = sometimes(6);
    delivery_percent_ = dice_.Between(50, 90);
    turn_percent_ = dice_.Between(50, 100);
  }

  void Step() {
    ++tally_.steps;
    if (!group_.network().empty() && dice_.Percent(delivery_percent_)) {
      MovePacket();
    } else {
      (this->*actions_[dice_.Below(actions_.size())])();
    }
  }

  Replica& Any() { return group_.replicas()[dice_.Below(group_.replicas().size())]; }

  // The first replica that suits, from a random start.
  template <typename Predicate>
  Replica* Find(Predicate suits) {
    std::deque<Replica>& replicas = group_.replicas();
    const size_t start = dice_.Below(replicas.size());
    for (size_t i = 0; i < replicas.size(); ++i) {
      Replica& replica = replicas[(start + i) % replicas.size()];
      if (suits(replica)) return &replica;
    }
    return nullptr;
  }
  Replica* AnyRunning() {
    return Find([](const Replica& replica) { return replica.raft.has_value(); });
  }
  // Deposed ones too, until they know.
  Replica* AnyLeader() {
    return Find([](const Replica& replica) { return replica.leads(); });
  }
  Replica* Victim() { return dice_.Percent(50) ? AnyLeader() : AnyRunning(); }

  // Otherwise the event shares its turn with the next.
  void MaybeTurn(Replica& replica) {
    if (replica.raft && dice_.Percent(turn_percent_)) group_.Turn(replica);
  }

  // The network.

  static size_t Link(ReplicaId from, ReplicaId to) {
    return (from.value - 1) * kMaxReplicas + to.value - 1;
  }

  void MovePacket() {
    std::deque<Packet>& network = group_.network();
    if (network.size() > 1 && dice_.Percent(reorder_percent_)) {
      ++tally_.reordered;
      std::swap(network.front(), network[1 + dice_.Below(network.size() - 1)]);
    }
    Packet packet = std::move(network.front());
    network.pop_front();
    const ReplicaId to = packet.message.to.replica;
    const size_t link = Link(packet.message.from.replica, to);
    const bool data = packet.snapshot || std::holds_alternative<Append>(packet.message.body);
    if (cut_[link] || (data && data_cut_[link])) {
      ++tally_.blocked;
      group_.Lose(packet);
    } else if (dice_.Percent(loss_percent_)) {
      ++tally_.lost;
      group_.Lose(packet);
    } else if (dice_.Percent(delay_percent_)) {
      ++tally_.delayed;
      delayed_.push_back(std::move(packet));
    } else {
      if (dice_.Percent(duplicate_percent_)) {
        ++tally_.duplicated;
        (dice_.Percent(50) ? delayed_ : network).push_back(packet);
      }
      group_.Deliver(std::move(packet));
      MaybeTurn(group_.at(to));
    }
  }

  void ReleaseDelayed() {
    for (int count = dice_.Between(1, 8); count > 0 && !delayed_.empty(); --count) {
      std::swap(delayed_.back(), delayed_[dice_.Below(delayed_.size())]);
      group_.network().push_back(std::move(delayed_.back()));
      delayed_.pop_back();
    }
  }

  void Partition() {
    ++tally_.partitions;
    const std::bitset<kMaxReplicas> side(dice_.Below(1 << kMaxReplicas));
    for (size_t link = 0; link < cut_.size(); ++link) {
      cut_[link] = side[link / kMaxReplicas] != side[link % kMaxReplicas];
    }
  }

  // Cuts some or all of the links to or from one replica, perhaps for entries alone.
  void CutOneWay() {
    const Replica* victim = Victim();
    if (victim == nullptr) return;
    ++tally_.one_way_cuts;
    auto& links = dice_.Percent(30) ? data_cut_ : cut_;
    const bool outward = dice_.Percent(50);
    const ReplicaId one = victim->address.replica;
    for (const Replica& replica : group_.replicas()) {
      const ReplicaId other = replica.address.replica;
      if (dice_.Percent(75)) links.set(outward ? Link(one, other) : Link(other, one));
    }
  }

  void Reconnect() {
    cut_.reset();
    data_cut_.reset();
  }

  void BreakLink() {
    if (Replica* replica = AnyRunning()) {
      ++tally_.broken_links;
      replica->raft->PeerDown(Any().address.node);
    }
  }

  // Clocks, disks and processes.

  void Tick() {
    if (Replica& replica = Any(); replica.raft) {
      replica.raft->Tick();
      MaybeTurn(replica);
    }
  }

  void Sync() {
    Replica* replica =
        Find([](const Replica& one) { return !one.disk_stalled && !one.disk.awaited().empty(); });
    if (replica == nullptr) return;
    for (size_t count = 1 + dice_.Below(replica->disk.awaited().size()); count > 0; --count) {
      group_.Sync(*replica);
    }
    MaybeTurn(*replica);
  }

  void StallDisk() {
    if (Replica* replica = Victim()) {
      ++tally_.disk_stalls;
      replica->disk_stalled = true;
    }
  }

  void ResumeDisk() { Any().disk_stalled = false; }

  void Compact() {
    if (Replica* replica = Victim()) {
      const Raft& raft = *replica->raft;
      group_.Compact(*replica, dice_.Percent(50) ? raft.applied() : raft.replicated());
    }
  }

  void Kill(Replica& replica) {
    const size_t unsynced = replica.disk.unsynced_records();
    group_.Crash(replica, dice_.Percent(50) ? 0 : dice_.Below(unsynced + 1));
  }

  void Crash() {
    Replica* victim = Victim();
    // The core stops the process when it sees that one replica's disk has lied.
    if (victim == nullptr || sabotage_ == Sabotage::kLyingDisks) return;
    Kill(*victim);
    if (dice_.Percent(50)) return;
    for (Replica& replica : group_.replicas()) {
      if (replica.raft) replica.raft->PeerDown(victim->address.node);
    }
  }

  void CutPower() {
    ++tally_.power_cuts;
    while (Replica* replica = AnyRunning()) Kill(*replica);
    group_.network().clear();
    delayed_.clear();
  }

  void Restart() {
    if (Replica* replica = Find([](const Replica& one) { return !one.raft; })) {
      group_.Start(*replica);
    }
  }

  // Clients and operators.

  Command NextCommand() {
    return std::make_shared<const std::string>(
        std::to_string(++commands_).append(dice_.Below(10), '.'));
  }

  void Propose() {
    Replica* leader = AnyLeader();
    if (leader == nullptr) return;
    for (int count = dice_.Between(1, 3); count > 0; --count) leader->raft->Propose(NextCommand());
    MaybeTurn(*leader);
  }

  void Read() {
    Replica* leader = AnyLeader();
    if (leader == nullptr) return;
    if (sabotage_ == Sabotage::kUnconfirmedReads && leader->raft->established()) {
      group_.checker().Served(leader->raft->commit(), group_.checker().committed());
    }
    group_.Read(*leader);
    MaybeTurn(*leader);
  }

  void Campaign() {
    if (Replica* replica = AnyRunning()) replica->raft->Campaign();
  }

  void Transfer() {
    Replica* leader = AnyLeader();
    if (leader == nullptr) return;
    const auto target = dice_.Percent(50) ? std::optional(Any().address.replica) : std::nullopt;
    if (leader->raft->TransferLeadership(target)) ++tally_.transfers;
  }

  // With no regard for whether the members are up or have caught up.
  void ChangeMembership() {
    Replica* leader = AnyLeader();
    if (leader == nullptr) return;
    Membership next = leader->raft->membership();
    const uint64_t fresh = group_.replicas().size() + 1;
    const auto member = next.begin() + dice_.Between(0, static_cast<int>(next.size()) - 1);
    const bool add = fresh <= kMaxReplicas && dice_.Percent(next.size() < 4 ? 40 : 10);
    if (add) {
      next.push_back({{fresh}, {fresh}, false});
    } else if (next.size() > 2 && dice_.Percent(25)) {
      next.erase(member);
    } else if (!member->voter || dice_.Percent(40)) {
      member->voter = !member->voter;
    }
    if (!leader->raft->ProposeMembership(std::move(next)).ok()) return;
    ++tally_.membership_changes;
    if (add) group_.AddReplica();
    MaybeTurn(*leader);
  }

  // Liveness.

  void Heal() {
    for (Packet& packet : delayed_) group_.network().push_back(std::move(packet));
    for (Replica& replica : group_.replicas()) {
      replica.disk_stalled = false;
      if (!replica.raft && sabotage_ != Sabotage::kNoHealing) group_.Start(replica);
    }
  }

  void ExpectService() {
    for (int tick = 0; tick < kHealingTicks && Sound(); ++tick) {
      group_.TickAll();
      group_.Settle();
      if (Replica* leader = group_.Leader(); leader != nullptr && Serves(*leader)) return;
    }
    group_.checker().Fail("liveness: the healed group does not serve");
  }

  // Whether a write is committed, a read confirmed, and every member brought up to date.
  bool Serves(Replica& leader) {
    const LogIndex before = leader.raft->commit();
    const std::optional<LogIndex> index = leader.raft->Propose(NextCommand());
    group_.Read(leader);
    group_.Settle();
    if (!index || !leader.leads() || leader.raft->commit() < *index || !leader.reads.empty()) {
      return false;
    }
    return std::ranges::all_of(leader.raft->membership(), [&](const Member& member) {
      return group_.at(member.replica).disk.current().machine.last.index >= before;
    });
  }

  Dice dice_;
  Tally& tally_;
  const Sabotage sabotage_;
  Group group_;

  std::vector<Action> actions_;  // Each as often as its weight.
  int loss_percent_ = 0;
  int duplicate_percent_ = 0;
  int reorder_percent_ = 0;
  int delay_percent_ = 0;
  int delivery_percent_ = 0;
  int turn_percent_ = 0;

  std::bitset<kMaxReplicas * kMaxReplicas> cut_;
  std::bitset<kMaxReplicas * kMaxReplicas> data_cut_;
  std::deque<Packet> delayed_;
  uint64_t commands_ = 0;
};

}  // namespace

std::string Simulate(uint64_t seed, Tally& tally, Sabotage sabotage) {
  return Simulation(seed, tally, sabotage).Run();
}

std::vector<std::pair<std::string_view, uint64_t>> ListCounts(const Tally& tally) {
  return {{"steps", tally.steps},
          {"elections", tally.elections},
          {"elections of a non-voter", tally.non_voting_leaders},
          {"entries committed", tally.commits},
          {"entries read back from disk", tally.entries_read_back},
          {"reads served", tally.reads},
          {"logs truncated", tally.truncations},
          {"logs compacted", tally.compactions},
          {"snapshots installed", tally.snapshots},
          {"snapshots failed", tally.failed_snapshots},
          {"membership changes", tally.membership_changes},
          {"transfers", tally.transfers},
          {"messages lost", tally.lost},
          {"messages duplicated", tally.duplicated},
          {"messages reordered", tally.reordered},
          {"messages delayed", tally.delayed},
          {"messages blocked", tally.blocked},
          {"partitions", tally.partitions},
          {"one-way cuts", tally.one_way_cuts},
          {"links reported broken", tally.broken_links},
          {"crashes", tally.crashes},
          {"power cuts", tally.power_cuts},
          {"unsynced records lost", tally.unsynced_records_lost},
          {"disk stalls", tally.disk_stalls}};
}

}  // namespace roundel::raft
