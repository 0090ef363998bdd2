#include "node/partition/outbox.h"

#include <algorithm>

#include "item/key.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

constexpr size_t kMaxOutboxRecords = 4096;
constexpr uint64_t kMaxOutboxBytes = 8 << 20;
constexpr size_t kMaxIndexWaiters = 8192;
constexpr uint64_t kRoundBytes = 1 << 20;
constexpr Duration kDeliveryTimeout = 5s;
constexpr Duration kDeliveryPause = 10ms;

}  // namespace

Outbox::Outbox(Host& host, Replica& replica, const Gate& gate, capacity::Meter& meter)
    : host_(host), replica_(replica), gate_(gate), meter_(meter) {}

void Outbox::Begin() {
  const std::string prefix = store::OutboxPrefix(replica_.id());
  for (auto row = host_.store().Scan(store::Prefixed(prefix), store::Direction::kForward);
       row->valid(); row->Next()) {
    const raft::LogIndex index{ByteReader(row->key().substr(prefix.size())).Fixed64()};
    pending_.push_back({index, row->value().size()});
    bytes_ += row->value().size();
  }
}

void Outbox::End() {
  ++ended_;
  closed_ = false;
  pending_.clear();
  bytes_ = 0;
  untrimmed_.clear();
  for (Waiter& waiter : std::exchange(waiters_, {})) waiter.done(false);
}

void Outbox::Add(wire::OutboxRecord record, raft::LogIndex index, store::Batch& changes) {
  record.set_written_unix_micros(
      std::chrono::floor<std::chrono::microseconds>(host_.loop().WallClock().time_since_epoch())
          .count());
  const std::string row = record.SerializeAsString();
  changes.Put(store::OutboxKey(replica_.id(), index.value), row);
  pending_.push_back({index, row.size()});
  bytes_ += row.size();
}

void Outbox::Trim(Leadership& leadership) {
  if (untrimmed_.empty()) return;
  // Row by row, since every range deletion slows the reads of its keyspace until it is flushed.
  store::Batch changes;
  for (const raft::LogIndex index : std::exchange(untrimmed_, {})) {
    changes.Delete(store::OutboxKey(replica_.id(), index.value));
  }
  leadership.Propose(std::move(changes), nullptr);
}

bool Outbox::full() const {
  return pending_.size() >= kMaxOutboxRecords || bytes_ >= kMaxOutboxBytes;
}

bool Outbox::Delivered(raft::LogIndex through) const {
  return pending_.empty() || pending_.front().index > through;
}

void Outbox::Await(Leadership::Done done) {
  const Leadership* leadership = replica_.leadership();
  if (leadership == nullptr || waiters_.size() >= kMaxIndexWaiters) {
    done(false);
  } else if (Delivered(leadership->applied())) {
    done(true);
  } else {
    waiters_.push_back({leadership->applied(), std::move(done)});
  }
}

void Outbox::Pump() {
  if (tasks_.running() == 0 && CanDeliver()) tasks_.Spawn(Run());
}

// Behind a closed gate this node's catalog version would let a target deny an index that exists.
bool Outbox::CanDeliver() {
  const Leadership* leadership = replica_.leadership();
  return leadership != nullptr && !Delivered(leadership->applied()) && gate_.open();
}

Task<> Outbox::Run() {
  while (CanDeliver()) {
    const uint64_t ended = ended_;
    Round round = NextRound();
    const bool delivered = co_await Deliver(round);
    if (!delivered) {
      co_await Sleep(host_.loop(), kDeliveryPause);
    } else if (ended == ended_) {
      Complete(round);
    }
  }
}

Outbox::Round Outbox::NextRound() {
  Round round;
  uint64_t bytes = 0;
  for (const Pending& pending : pending_) {
    if (pending.index > replica_.leadership()->applied() || bytes >= kRoundBytes) break;
    ++round.records;
    bytes += pending.bytes;
    const std::optional<std::string> row =
        host_.store().Get(store::OutboxKey(replica_.id(), pending.index.value));
    CHECK(row.has_value(), "the outbox lacks a record");
    auto record = store::Decode<wire::OutboxRecord>(row);
    const WallTime written{std::chrono::microseconds(record.written_unix_micros())};
    for (wire::IndexChange& change : *record.mutable_changes()) {
      if (!change.has_expiry()) round.written.emplace_back(TableId{change.index()}, written);
      change.set_sequence(pending.index.value);
      const PartitionId target = host_.proxy().PartitionOf(item::TokenOf(change.key()));
      round.deliveries[target].mutable_deliver()->mutable_changes()->Add(std::move(change));
    }
  }
  return round;
}

Task<bool> Outbox::Deliver(Round& round) {
  const Instant deadline = host_.loop().Now() + kDeliveryTimeout;
  std::vector<Task<absl::StatusOr<wire::Reply>>> calls;
  calls.reserve(round.deliveries.size());
  for (auto& [target, request] : round.deliveries) {
    request.mutable_deliver()->set_source(replica_.id().value);
    calls.push_back(host_.proxy().CallGroup(target, std::move(request), deadline));
  }
  const auto replies = co_await WhenAll(std::move(calls));
  co_return std::ranges::all_of(
      replies, [](const auto& reply) { return reply.ok() && reply->outcome() == wire::OK; });
}

void Outbox::Complete(const Round& round) {
  for (size_t i = 0; i < round.records; ++i, pending_.pop_front()) {
    untrimmed_.push_back(pending_.front().index);
    bytes_ -= pending_.front().bytes;
  }
  const WallTime now = host_.loop().WallClock();
  for (const auto& [index, written] : round.written) {
    if (const wire::Table* account = host_.catalog().FindAccount(index)) {
      meter_.RecordLag(*account, now - written);
    }
  }
  for (; !waiters_.empty() && Delivered(waiters_.front().through); waiters_.pop_front()) {
    waiters_.front().done(true);
  }
}

}  // namespace roundel::node
