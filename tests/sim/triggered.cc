#include "tests/sim/triggered.h"

#include <algorithm>
#include <iterator>

#include "base/status.h"

namespace roundel::sim {
namespace {

constexpr int kTriggeredItems = 16;
// For clocks that run at different rates.
constexpr Duration kLeaseSlack = 1s;

router::CreateTableRequest TriggeredTable() {
  router::CreateTableRequest request = Create("triggered");
  request.table.add_streams()->set_view(wire::Stream::NEW_IMAGE);
  return request;
}

}  // namespace

Triggered::Triggered(Cluster& cluster) : Workload(cluster, TriggeredTable()) {
  for (Copy& copy : copies_) Restart(copy);
}

Task<> Triggered::Step() {
  Copy& copy = copies_[world().Below(copies_.size())];
  if (copy.busy || world().OneIn(3)) {
    const int number = world().Below(kTriggeredItems);
    const Key key{table(), std::to_string(number), number};
    (co_await Send(Add(key))).IgnoreError();
    co_return;
  }
  copy.busy = true;
  if (trigger_ == 0) {
    co_await MakeTrigger();
  } else if (world().OneIn(400)) {
    Restart(copy);
  } else if (copy.leases.empty() || world().OneIn(4)) {
    co_await Renew(copy);
  } else {
    const uint64_t lease = std::next(copy.leases.begin(), world().Below(copy.leases.size()))->first;
    const int limit = 1 + world().Below(8);
    co_await Work(copy, lease, limit);
  }
  copy.busy = false;
}

Task<> Triggered::MakeTrigger() {
  if (cluster().catalog().level() < cluster::kHighestLevel) co_return;
  v1::CreateTriggerRequest request;
  request.set_table_name(table());
  request.set_name("trigger");
  request.set_from_oldest(true);
  const auto made = co_await Send(std::move(request));
  if (made.ok()) trigger_ = made->trigger().id();
}

// Its leases are renewed no more, but it goes on using them until a checkpoint is refused.
void Triggered::Restart(Copy& copy) {
  copy.request.Clear();
  copy.request.set_table_name(table());
  copy.request.set_copy_id(world().Random() | 1);
}

void Triggered::Release(Copy& copy, uint64_t lease) {
  ShardFacts& facts = shards_[copy.leases.at(lease).shard_id()];
  if (facts.lease == lease) facts.leased_until = Instant::min();
  copy.leases.erase(lease);
  copy.request.add_release(lease);
}

Task<> Triggered::Renew(Copy& copy) {
  const Instant sent = world().now();
  std::map<std::string, ShardFacts> before = shards_;
  copy.request.set_trigger_id(trigger_);
  const auto response = co_await Send(copy.request);
  if (!response.ok()) co_return;
  copy.request.clear_release();
  for (const v1::ShardLease& lease : response->leases()) {
    const std::string& shard = lease.checkpoint().shard_id();
    ShardFacts& facts = shards_[shard];
    if (lease.id() < before[shard].lease) Fail("a lease came back after a later one");
    if (lease.checkpoint().position() < before[shard].saved) Fail("a checkpoint went back");
    const Instant until = sent + (response->lease_millis() * 1ms) - kLeaseSlack;
    const bool overlaps = lease.id() > facts.lease
                              ? world().now() < facts.leased_until
                              : lease.id() < facts.lease && world().now() < until;
    if (overlaps) Fail("two copies held one shard");
    if (lease.id() >= facts.lease) facts = {lease.id(), until, facts.saved};
    copy.leases.emplace(lease.id(), lease.checkpoint());
    if (lease.surplus()) Release(copy, lease.id());
  }
}

Task<> Triggered::Work(Copy& copy, uint64_t lease, int limit) {
  using Type = router::GetShardIteratorRequest::Type;
  v1::Checkpoint& checkpoint = copy.leases.at(lease);
  router::GetShardIteratorRequest open{.stream = {table()}, .shard_id = checkpoint.shard_id()};
  if (checkpoint.position() != 0) {
    open.type = Type::kAtSequenceNumber;
    open.sequence_number = checkpoint.position();
  }
  const auto iterator = co_await Send(std::move(open));
  if (!iterator.ok()) co_return;
  router::GetRecordsRequest read{iterator->shard_iterator, limit};
  const auto page = co_await Send(std::move(read));
  if (!page.ok()) co_return;
  for (const router::StreamRecord& record : page->records) {
    Handle(record);
    checkpoint.set_position(record.sequence_number + 1);
  }
  checkpoint.set_finished(!page->next_shard_iterator);

  v1::SaveCheckpointRequest save;
  save.set_table_name(table());
  save.set_trigger_id(trigger_);
  save.set_lease_id(lease);
  *save.mutable_checkpoint() = checkpoint;
  ShardFacts& facts = shards_[checkpoint.shard_id()];
  const bool superseded = lease < facts.lease;
  const auto saved = co_await cluster().AnyRouter().Send(std::move(save), 3s);
  if (saved.ok()) {
    if (superseded) Fail("a copy that had lost its lease saved a checkpoint");
    facts.saved = std::max(facts.saved, checkpoint.position());
    world().Count("checkpoints saved");
    if (checkpoint.finished()) Release(copy, lease);
  } else if (absl::IsFailedPrecondition(saved.status())) {
    world().Count("checkpoints refused");
    copy.leases.erase(lease);
  } else if (!router::DescribeError(saved.status()).retryable) {
    Fail("SaveCheckpoint ended with " + saved.status().ToString());
  }
}

void Triggered::Handle(const router::StreamRecord& record) {
  const int64_t count = *ValueOf(record.new_image);
  int64_t& highest = handled_[*ValueOf(record.key, "s")];
  if (count > highest + 1) Fail("a change was handled before the item's last one");
  highest = std::max(highest, count);
}

Task<size_t> Triggered::Sweep(Copy& copy) {
  if (trigger_ == 0) co_await MakeTrigger();
  if (trigger_ != 0) co_await Renew(copy);
  const std::map<uint64_t, v1::Checkpoint> leases = copy.leases;
  for (const auto& lease : leases) co_await Work(copy, lease.first, router::kMaxRecordsRead);
  co_return copy.leases.size();
}

absl::Status Triggered::Check() {
  if (cluster().catalog().level() < cluster::kHighestLevel) return absl::OkStatus();
  Restart(copies_[0]);
  for (int round = 0;; ++round) {
    if (round == 60) return absl::InternalError("the trigger never caught up");
    cluster().Await(Sweep(copies_[0]));
    ASSIGN_OR_RETURN(const auto listed, cluster().Execute(v1::ListTriggersRequest()));
    if (listed.triggers_size() == 1 && listed.triggers(0).has_lag_millis() &&
        listed.triggers(0).lag_millis() == 0) {
      break;
    }
    world().RunFor(500ms);
  }
  ASSIGN_OR_RETURN(const std::vector<item::Item> items, cluster().ScanAll(table()));
  for (const item::Item& item : items) {
    if (ValueOf(item) != handled_[*ValueOf(item, "s")]) {
      return absl::DataLossError("a change was never handled, though there is no lag");
    }
  }
  return absl::OkStatus();
}

}  // namespace roundel::sim
