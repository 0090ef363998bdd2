#include "node/partition/splitter.h"

#include "base/log.h"
#include "cluster/layout.h"
#include "node/partition/stored_item.h"
#include "node/store/keys.h"
#include "node/store/record.h"
#include "roundel/wire/records.pb.h"

namespace roundel::node {
namespace {

constexpr uint64_t kCensusSliceBytes = 1 << 20;
constexpr uint64_t kSamples = 256;

// Transactions and indexed writes wait while the partition drains. Two partitions may each hold up
// a transaction that has locks in the other, so each try is short.
constexpr Duration kFirstPatience = 100ms;
constexpr Duration kLastPatience = 800ms;
constexpr Duration kDrainPoll = 1ms;
// A split that waits for a replica would hold up that replica's repair.
constexpr Duration kLongestWaitForMembers = 3s;
constexpr Duration kReportSplitTimeout = 2s;

std::optional<uint64_t> SizeOfRow(const std::optional<std::string>& row) {
  if (!row) return std::nullopt;
  return StoredItem::FromRow(*row).size;
}

}  // namespace

void Splitter::Begin(Leadership& leadership) {
  // The followers start their children once they hear that the split is committed. An entry tells
  // them now, and a heartbeat only in a while.
  if (replica_.group().last_token() < replica_.plan().last_token() && !leadership.handing_over()) {
    leadership.Propose({}, nullptr);
  }
}

bool Splitter::idle() const {
  return !replica_.plan().has_split() && !cluster::IsPendingChild(replica_.plan());
}

void Splitter::Step(Leadership& leadership) {
  if (busy() || idle()) return;
  const wire::Partition& plan = replica_.plan();
  wire::CatalogChange::EndSplit end;
  if (cluster::IsPendingChild(plan)) {
    // It leads, so a majority of its replicas have their rows.
    *end.mutable_child() = replica_.group();
    tasks_.Spawn(Report(std::move(end)));
    return;
  }
  if (replica_.group().last_token() != plan.last_token()) return;

  const std::string key = store::EpochKey(replica_.id());
  if (store::DecodeNumber(leadership.Latest(key)) < plan.epoch()) {
    task_began_after_ = ended_;
    tasks_.Spawn(Split(plan));
  } else if (store::DecodeNumber(host_.store().Get(key)) == plan.epoch()) {
    end.set_parent(plan.id());
    end.set_epoch(plan.epoch());
    tasks_.Spawn(Report(std::move(end)));
  }
}

Task<> Splitter::Split(wire::Partition plan) {
  const Token first = co_await ChooseToken(plan.split().by());
  if (!leads()) co_return;
  RowCounts upper = co_await CountRows(first);

  Loop& loop = host_.loop();
  const Instant give_up_at = loop.Now() + kLongestWaitForMembers;
  while (leads() && !AllMembersAreReady() && loop.Now() < give_up_at) co_await Sleep(loop, 10ms);

  for (Duration patience = kFirstPatience;
       leads() && AllMembersAreReady() && patience <= kLastPatience; patience *= 2) {
    const bool drained = co_await Drain(patience);
    if (drained && replica_.plan().epoch() == plan.epoch()) {
      Propose(plan, first, std::move(upper));
      co_return;
    }
    co_await Sleep(loop, 2 * patience);
  }
  if (!leads()) co_return;
  statistics_.StopWatching();
  LogWarning("partition {} cannot split now: a replica is behind, or it does not drain", plan.id());
  store::Batch changes;
  changes.Put(store::EpochKey(replica_.id()), store::EncodeNumber(plan.epoch()));
  if (replica_.plan().epoch() == plan.epoch())
    replica_.leadership()->Propose(std::move(changes), nullptr);
}

Task<Token> Splitter::ChooseToken(wire::Split::By by) {
  const wire::Partition group = replica_.group();
  if (by == wire::Split::LOAD && !statistics_.recent_tokens().empty()) {
    co_return SplitPoint(group, statistics_.recent_tokens());
  }
  const uint64_t bytes = statistics_.Describe(group, host_.store(), *replica_.leadership()).bytes();
  // So few items say nothing of where later ones will fall.
  if (bytes < cluster::SplitSize(host_.catalog().settings()) / 64) co_return SplitPoint(group, {});

  const std::unique_ptr<store::Reader> view = host_.store().Pin();
  Census census(*view, {group.first_token()}, {group.last_token()}, (bytes / kSamples) + 1);
  co_await Take(census);
  co_return SplitPoint(group, std::move(census.samples()));
}

Task<RowCounts> Splitter::CountRows(Token first) {
  const Leadership& leadership = *replica_.leadership();
  const std::unique_ptr<store::Reader> view = host_.store().Pin();
  Census census(*view, first, {replica_.group().last_token()});
  for (const std::string_view key : leadership.ProposedKeys(store::Whole(store::Keyspace::kItem))) {
    if (item::TokenOf(store::KeyInTable(key)) < first) continue;
    census.counts()[store::TableOf(key)] +=
        RowCount::OfChange(SizeOfRow(view->Get(key)), SizeOfRow(leadership.Latest(key)));
  }
  statistics_.WatchFrom(first);
  co_await Take(census);
  co_return std::move(census.counts());
}

Task<> Splitter::Take(Census& census) {
  auto slice = [&census] { census.Advance(kCensusSliceBytes); };
  while (!census.done() && leads()) co_await host_.bulk_queue().RunInBackground(slice);
}

// No lock can be divided, since a commit reaches each participant by one token. Nor can the outbox,
// since the child's changes to an index must not overtake the parent's.
Task<bool> Splitter::Drain(Duration patience) {
  Loop& loop = host_.loop();
  const Instant deadline = loop.Now() + patience;
  const raft::LogIndex backlog = replica_.raft().last_index();
  bool drained = false;
  locks_.set_closed(true);
  for (; leads() && loop.Now() < deadline; co_await Sleep(loop, kDrainPoll)) {
    // Indexed writes go on until the outbox has little left.
    if (!locks_.holders().empty() || !outbox_.Delivered(backlog)) continue;
    outbox_.set_closed(true);
    // A table that is being dropped keeps its rows in sight until that is applied.
    drained = outbox_.bytes() == 0 && !replica_.leadership()->deletes_ranges();
    if (drained) break;
  }
  locks_.set_closed(false);
  outbox_.set_closed(false);
  co_return drained;
}

// A replica that lacked the entry would have to be sent the whole of both halves.
bool Splitter::AllMembersAreReady() const {
  const raft::Raft& raft = replica_.raft();
  const auto ready = [&](const raft::FollowerStatus& follower) {
    const wire::Placement* planned = cluster::PlacementOn(replica_.plan(), follower.member.node);
    return planned != nullptr && planned->replica() == follower.member.replica.value &&
           follower.member.voter && replica_.InSync(follower);
  };
  return std::ssize(raft.membership()) == replica_.plan().replicas_size() &&
         cluster::PlacementOn(replica_.plan(), raft.self().node) != nullptr &&
         std::ranges::all_of(raft.Followers(), ready);
}

void Splitter::Propose(const wire::Partition& plan, Token first, RowCounts upper) {
  Leadership& leadership = *replica_.leadership();
  const PartitionId id = replica_.id();
  outbox_.Trim(leadership);
  for (const auto& [table, growth] : statistics_.watched()) upper[table] += growth;

  wire::SplitRecord record;
  wire::Partition& child = *record.mutable_child() = plan.split().child();
  child.set_first_token(first.value);
  child.mutable_birth()->set_index(leadership.next_index().value);
  child.mutable_birth()->set_fence(store::DecodeNumber(leadership.Latest(store::FenceKey(id))));

  store::Batch changes;
  changes.Put(store::SplitKey(id, host_.catalog().shards().OpenShardOf(id).value),
              record.SerializeAsString());
  const auto latest = [&](std::string_view key) { return leadership.Latest(key); };
  DivideRows({id, host_.store(),
              leadership.ProposedKeys(store::Prefixed(store::PartitionPrefix(id))), latest},
             child, upper, changes);
  LogInfo("partition {} splits off partition {}, from token {:016x}", id, child.id(), first.value);
  host_.metrics().splits.Increment();
  leadership.ProposeLast(std::move(changes));
}

// It is said again on each tick until the catalog shows that it was heard.
Task<> Splitter::Report(wire::CatalogChange::EndSplit end) {
  wire::Request request;
  *request.mutable_catalog_change()->mutable_end_split() = std::move(end);
  const Instant deadline = host_.loop().Now() + kReportSplitTimeout;
  (co_await host_.proxy().CallCatalog(std::move(request), deadline)).IgnoreError();
}

bool Splitter::leads() const {
  const Leadership* leadership = replica_.leadership();
  return ended_ == task_began_after_ && leadership != nullptr && !leadership->handing_over();
}

}  // namespace roundel::node
