#include "node/replica/replica.h"

#include <algorithm>

#include "base/log.h"
#include "cluster/layout.h"
#include "node/raft/membership.h"
#include "node/replica/raft_codec.h"
#include "node/store/keys.h"
#include "ring/placement.h"

namespace roundel::node {
namespace {

// The log is cut in steps of this much, which are soon enough for entries to die in memory.
constexpr uint64_t kCutEntries = 64;
constexpr uint64_t kCutBytes = 64 << 10;
constexpr uint64_t kLargeEntryBytes = 16 << 10;
// A snapshot is of no use unless the log after it is kept until the follower has caught up. So
// that many times the usual is kept, and twice the snapshot's size besides.
constexpr uint64_t kRetentionFactorWhileRestoring = 8;
// No follower takes a snapshot across a split until that is finished, and finishing it may need
// that follower.
constexpr uint64_t kRetentionWhileSplitting = 256 << 20;

// A follower that lacks no more committed entries than this counts as in sync.
constexpr uint64_t kInSyncEntries = 1024;
// For this long after starting, a preferred leader campaigns without waiting for a timeout, and so
// does a replica whose longer log stands in its way.
constexpr int kEagerTicks = 20;
// Leadership returns to the preferred replica once it has been in sync for this long.
constexpr int kReturnTicks = 60;
// By then it must have synced what was committed this long before. A hand-over to a disk that is
// stalled would fail, and hold up writes until it did.
constexpr int kProofTicks = 4;

constexpr std::string_view kDivergedReason =
    "it holds writes that the other replicas have lost, since one ran from an old copy of its "
    "folder";
constexpr std::string_view kUnknownEntryReason =
    "its log goes on with an entry that this release does not know; run a newer Roundel";

bool IsSlow(const cluster::Catalog& catalog, NodeId node) {
  const wire::Member* member = catalog.FindMember(node);
  return member != nullptr && member->slow();
}

}  // namespace

store::Batch ScrubMark(PartitionId group) {
  store::Batch mark;
  mark.Delete(store::ScrubKey(group));
  return mark;
}

Replica::Replica(Host& host, NodeId node, wire::ReplicaRecord record, uint64_t log_retention_bytes,
                 Observer& observer)
    : host_(host),
      observer_(observer),
      log_retention_bytes_(log_retention_bytes),
      store_(host.store(), std::move(record)),
      stage_(host.store(), group()),
      scrub_mark_(ScrubMark(id()).bytes()),
      raft_({{store_.record().replica()}, node}, store_.Recover(), store_, host.loop().Random(),
            {.max_cache_bytes = host.log_cache_bytes()}),
      uncommitted_(host.queue_memory()) {
  OnCatalog();
  if (store_.record().diverged()) Halt(kDivergedReason);
  if (installing()) {
    ContinueInstallAfter({});
  } else {
    store::Batch batch;
    stage_.Discard(batch);
    if (!batch.empty()) host_.store().Write(batch);
  }
}

NodeId Replica::leader() const {
  const std::optional<raft::Member> leader = raft_.leader();
  return leader && !stopped() ? leader->node : NodeId{};
}

bool Replica::has_group_data() const {
  return !installing() && !stopped() && raft::IsVoter(raft_.membership(), raft_.self().replica);
}

bool Replica::InSync(const raft::FollowerStatus& follower) const {
  return follower.live && follower.match >= raft_.compacted().index &&
         follower.match + kInSyncEntries >= raft_.commit();
}

wire::NodeDescription::Replica Replica::Describe() {
  wire::NodeDescription::Replica description;
  description.set_partition(id().value);
  description.set_term(raft_.term().value);
  description.set_applied(raft_.applied().value);
  description.set_halted(std::string(halted_));
  description.set_last_token(group().last_token());
  if (cluster::IsPendingChild(plan())) *description.mutable_newborn() = group();
  for (const raft::Member& member : raft_.membership()) {
    if (member.voter) description.add_voters(member.node.value);
  }
  if (const raft::LogIndex last = raft_.last_index(); last.value > 0 || has_group_data()) {
    *description.mutable_last() = ToWire(raft::LogPosition{raft_.TermAt(last), last});
  }
  if (leadership() == nullptr) return description;
  description.set_leader(true);
  description.add_in_sync(raft_.self().node.value);
  for (const raft::FollowerStatus& follower : raft_.Followers()) {
    if (follower.member.voter && InSync(follower))
      description.add_in_sync(follower.member.node.value);
  }
  return description;
}

uint64_t Replica::Lag() const {
  raft::LogIndex slowest = raft_.commit();
  for (const raft::FollowerStatus& follower : raft_.Followers()) {
    if (follower.member.voter) slowest = std::min(slowest, follower.match);
  }
  return raft_.commit() - slowest;
}

void Replica::Tick() {
  if (stopped()) return;
  if (!quiet_ && IsIdle()) {
    quiet_ = true;
    // Followers that hold vouchers need hear no more just now. The next entry may well tell them of
    // the commit, or else TickQuietly does.
    if (vouched_commit_.value == 0) SendVouchers();
    return;
  }
  if (quiet_) {
    TickQuietly();
    return;
  }
  raft_.Tick();
  if (++leader_silent_ticks_ >= Vouchers::kPatienceTicks) RouseLeader();
  if (fit_to_lead()) SeekPreferredLeader();
  std::erase_if(restoring_, [this](const auto& restoring) {
    const std::optional<raft::FollowerStatus> follower = FindFollower(restoring.first);
    return !follower || !follower->live || follower->match >= raft_.commit();
  });
  Wake();
}

void Replica::OnCatalog() {
  const cluster::CatalogPtr before = std::exchange(catalog_, host_.proxy().catalog());
  if (before != nullptr && &before->cluster() == &catalog_->cluster()) return;
  plan_ = catalog_->FindGroup(id());
  raft_.set_max_cache_bytes(host_.log_cache_bytes());

  // Leaders are spread as the ring planned them, but away from a node that is slow.
  const auto is_slow = [this](uint64_t node) { return IsSlow(*catalog_, {node}); };
  const auto& planned = plan().replicas();
  const auto prompt = std::ranges::find_if_not(planned, is_slow, &wire::Placement::node);
  preferred_ = {(prompt != planned.end() ? *prompt : planned[0]).replica()};
  if (preferred_->value == plan().move().remove()) preferred_.reset();
  if (quiet_ && leadership_ && !IsIdle()) Rouse();
}

void Replica::SeekPreferredLeader() {
  if (!preferred_) return;
  const raft::ReplicaId preferred = *preferred_;
  const bool is_preferred = preferred == raft_.self().replica;
  if (ticks_ < kEagerTicks) {
    ++ticks_;
    const bool eager = is_preferred || raft_.blocks_election();
    if (eager && raft_.role() != raft::Role::kCandidate) raft_.Campaign();
  }
  if (is_preferred) return;
  if (IsSlow(host_.catalog(), raft_.self().node)) {
    preferred_fit_ticks_ = std::max(preferred_fit_ticks_, kReturnTicks - kProofTicks);
  }
  if (preferred_fit_ticks_ == kReturnTicks - kProofTicks) preferred_must_match_ = raft_.commit();
  const bool last_tick = preferred_fit_ticks_ + 1 == kReturnTicks;
  const auto fit = [&](const raft::FollowerStatus& follower) {
    return follower.member.replica == preferred && InSync(follower) &&
           (!last_tick || follower.match >= preferred_must_match_);
  };
  preferred_fit_ticks_ = std::ranges::any_of(raft_.Followers(), fit) ? preferred_fit_ticks_ + 1 : 0;
  if (preferred_fit_ticks_ >= kReturnTicks) {
    preferred_fit_ticks_ = 0;
    raft_.TransferLeadership(preferred);
  }
}

void Replica::Receive(wire::RaftMessage&& message) {
  if (stopped()) return;
  if (message.kind() == wire::RaftMessage::ROUSE) {
    if (raft_.role() == raft::Role::kLeader) OnAskedAfter();
    return;
  }
  // Raft makes up for what is dropped.
  if (message.kind() == wire::RaftMessage::APPEND && !CanTakeEntries(message)) return;
  if (message.kind() == wire::RaftMessage::TIMEOUT_NOW && !fit_to_lead()) return;
  // To apply such an entry as nothing would make this replica differ from the others.
  if (!std::ranges::all_of(message.entries(), IsKnown)) {
    if (message.to_replica() == raft_.self().replica.value) Halt(kUnknownEntryReason);
    return;
  }
  if (message.kind() == wire::RaftMessage::APPEND) GuardEntries();
  if (std::optional<raft::Message> decoded = FromWire(std::move(message), raft_.self().node)) {
    raft_.Step(*std::move(decoded));
    HaltOnFault();
    NoteReceived(message);  // NOLINT(bugprone-use-after-move): only its entries are taken.
    Wake();
  }
}

bool Replica::CanTakeEntries(const wire::RaftMessage& append) const {
  // Not on top of half a snapshot, nor into a store that would hold up the loop.
  if (installing() || host_.store().congested()) return false;
  // The log from its start would bring a newcomer rows that are now another partition's.
  if (append.position().index() == 0 && raft_.membership().empty() &&
      catalog_->shards().HasSplit(id())) {
    return false;
  }
  // The store must have the catalog's word for a split first, so that a recovery knows of it.
  return std::ranges::none_of(append.entries(), [this](const wire::Entry& entry) {
    const std::optional<wire::Partition> child = ChildIn(id(), entry.changes());
    return child && child->epoch() > plan().epoch();
  });
}

// A member that ran from an old copy of its folder may have elected a leader that lacks committed
// entries. An append must then not overwrite ours. That can come to light at any time, so each
// append asks anew.
void Replica::GuardEntries() {
  raft_.set_keeps_every_entry(std::ranges::any_of(
      raft_.membership(),
      [&](const raft::Member& member) { return host_.OldCopyServed(member.node); }));
}

void Replica::HaltOnFault() {
  if (raft_.fault() == raft::Fault::kForgot) {
    Halt("it lacks entries that it has acknowledged");
    host_.OnOutdated();
  } else if (raft_.fault() == raft::Fault::kDiverged) {
    store::Batch batch;
    store_.MarkDiverged(batch);
    host_.store().Write(batch);
    host_.store().Sync(host_.loop(), [] {});
    Halt(kDivergedReason);
  }
}

void Replica::Halt(std::string_view why) {
  LogWarning("the replica of partition {} is halted: {}", id(), why);
  halted_ = why;
  EndLeadership();
}

void Replica::PeerDown(NodeId node) {
  raft_.PeerDown(node);
  if (quiet_ && (raft_.role() == raft::Role::kLeader ? IsIdle() : raft_.leader().has_value()))
    return;
  Rouse();
  Wake();
}

void Replica::Synced(raft::WriteId write) {
  --callbacks_owed_;
  raft_.Synced(write);
  Wake();
}

bool Replica::Drain() {
  draining_ = true;
  if (stopped() || raft_.role() != raft::Role::kLeader) return !leadership_;
  Rouse();
  Wake();
  if (raft_.transferring() || raft_.TransferLeadership()) return false;
  return !leadership_ || leadership_->idle();
}

void Replica::ChangeMembership(raft::Membership next) {
  Rouse();
  if (raft_.ProposeMembership(std::move(next)).ok()) Wake();
}

void Replica::HandOver() {
  Rouse();
  if (raft_.TransferLeadership()) Wake();
}

void Replica::Retire() {
  retired_ = true;
  EndLeadership();
}

void Replica::EndLeadership() {
  if (vouched_ && (stopped() || raft_.role() != raft::Role::kLeader)) {
    vouched_ = false;
    vouched_commit_ = {};
    host_.vouchers().Withdraw(id());
  }
  if (!leadership_) return;
  leadership_->End();
  observer_.OnLeadershipEnd();
  leadership_.reset();
  uncommitted_.Force(0);
}

void Replica::Wake() {
  if (!stopped() && !std::exchange(awake_, true)) host_.Wake(*this);
}

std::optional<raft::WriteId> Replica::Collect(store::Batch& batch) {
  awake_ = false;
  const uint64_t last_token = group().last_token();
  if (accepted_snapshot_) {
    // First, since the snapshot may have fewer tokens.
    stage_.ClearGroup(batch);
    store_.BeginInstall(accepted_snapshot_->first, accepted_snapshot_->second, batch);
    accepted_snapshot_.reset();
  }
  effects_ = &raft_.TakeEffects();
  store_.Save(*effects_, batch);
  Apply(effects_->apply, batch);
  CutLog(batch);
  narrowed_ = group().last_token() != last_token;
  // Raft holds back the messages that must wait for a sync (node/raft/effects.h). So a leader sends
  // its entries while it writes its own copy.
  for (const raft::Message& message : effects_->messages) Send(message);
  vouching_ = just_vouched_for_ = false;
  if (effects_->write) ++callbacks_owed_;
  return effects_->write;
}

void Replica::Send(const raft::Message& message) {
  if (!fit_to_lead() && std::holds_alternative<raft::VoteRequest>(message.body)) return;
  // A voucher needs no reply, unless a read waits for it.
  const auto* reply = std::get_if<raft::HeartbeatReply>(&message.body);
  if (reply != nullptr && std::exchange(answered_round_, reply->round) == reply->round &&
      just_vouched_for_) {
    return;
  }
  wire::RaftMessage encoded = ToWire(message);
  encoded.set_partition(id().value);
  // One that has not been answering must reply, to show that it is back.
  if (vouching_ && std::holds_alternative<raft::Heartbeat>(message.body) &&
      FindFollower(message.to.replica).value_or(raft::FollowerStatus()).live) {
    *encoded.mutable_voucher() = host_.vouchers().Give(message.to.node);
  }
  host_.Send(message.to.node, std::move(encoded));
}

void Replica::Apply(std::span<const raft::Entry> entries, store::Batch& batch) {
  const auto is_mark = [this](const raft::Entry& entry) {
    const auto* command = std::get_if<raft::Command>(&entry.payload);
    return command != nullptr && **command == scrub_mark_;
  };
  for (auto mark = std::ranges::find_if(entries, is_mark); mark != entries.end();
       mark = std::ranges::find_if(entries, is_mark)) {
    store_.Apply({entries.begin(), mark + 1}, batch);
    // The scrub must see the rows just as they are after its mark, and before the next entry.
    host_.store().Write(batch);
    batch.Clear();
    observer_.OnScrubMark(mark->index);
    entries = {mark + 1, entries.end()};
  }
  store_.Apply(entries, batch);
}

void Replica::Written() {
  const raft::Effects& effects = *std::exchange(effects_, nullptr);
  // Each entry is in the log and in a frame for each follower.
  uncommitted_.Force(leadership_ ? ring::kReplicas * raft_.uncommitted_bytes() : 0);
  // leadership() is null for one that Raft has ended, whose waiters have yet to be told.
  if (leadership() == nullptr) EndLeadership();
  if (leadership_) {
    observer_.OnAppliedAsLeader(effects.apply);
    leadership_->Advance(raft_.applied(), effects.reads);
  } else if (!stopped() && raft_.role() == raft::Role::kLeader && !effects.apply.empty() &&
             effects.apply.back().term == raft_.term()) {
    if (std::exchange(led_in_, raft_.term()) != raft_.term()) CountElection();
    observer_.OnLeadership(leadership_.emplace(raft_, host_.store(), [this] {
      Rouse();
      Wake();
    }));
  }
  if (!effects.apply.empty()) observer_.OnApplied();
  if (narrowed_) host_.OnNarrowed();
  for (const raft::Member& follower : effects.need_snapshot) {
    ++callbacks_owed_;
    host_.QueueTransfer(Transfer(follower, raft_.term()));
  }
  if (effects.more_to_apply) Wake();
}

// Once the new leader's first entry is applied. Before a group's very first, nobody led it.
void Replica::CountElection() {
  host_.metrics().elections.Increment();
  const bool first = raft_.applied().value == group().birth().index() + 1;
  if (!first && !raft_.succeeds_by_transfer()) host_.metrics().failovers.Increment();
}

// Cuts what every member has. If a member lags too far, cuts what it lacks as well.
void Replica::CutLog(store::Batch& batch) {
  const raft::LogIndex cut = raft_.compacted().index;
  const uint64_t retained = raft_.retained_bytes() - raft_.uncommitted_bytes();
  uint64_t allowed = log_retention_bytes_;
  if (plan().has_split()) allowed += kRetentionWhileSplitting;
  for (const auto& [follower, sent] : restoring_) {
    allowed =
        std::max(allowed, (kRetentionFactorWhileRestoring * log_retention_bytes_) + (2 * sent));
  }
  raft::LogIndex through = std::max(cut, raft_.replicated());
  if (retained > allowed) {
    through = std::max(through, cut + (raft_.applied() - cut + 1) / 2);
  } else if (cut.value == 0 && raft_.applied().value > 0 && catalog_->shards().HasSplit(id())) {
    // So that a newcomer is sent a snapshot; see CanTakeEntries.
    through = std::max(through, raft::LogIndex{1});
  } else if (through - cut < kCutEntries && retained < kCutBytes) {
    return;
  }
  if (through == cut) return;
  // Followers would hear of it only with the next entry or tick. If they apply and cut large
  // entries at once, those are in the write-ahead log once, and in no table file.
  if (leadership_ && retained / (raft_.commit() - cut) >= kLargeEntryBytes) {
    raft_.HeartbeatNow();
    Wake();
  }
  store_.CutLog({raft_.TermAt(through), through}, batch);
  raft_.Compact(through);
}

std::optional<raft::FollowerStatus> Replica::FindFollower(raft::ReplicaId replica) const {
  for (const raft::FollowerStatus& follower : raft_.Followers()) {
    if (follower.member.replica == replica) return follower;
  }
  return std::nullopt;
}

}  // namespace roundel::node
