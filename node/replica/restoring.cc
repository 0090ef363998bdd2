// The part of Replica that restores a follower from a snapshot: the leader's side, and then the
// follower's. snapshot.h moves the rows.

#include <functional>
#include <utility>

#include "base/log.h"
#include "node/replica/raft_codec.h"
#include "node/replica/replica.h"
#include "node/replica/snapshot.h"

namespace roundel::node {

Task<> Replica::Transfer(raft::Member follower, raft::Term term) {
  const auto wanted = [&] {
    return !stopped() && raft_.term() == term && FindFollower(follower.replica);
  };
  bool confirmed = false;
  if (wanted()) confirmed = co_await observer_.ConfirmRows();
  if (!confirmed) {
    --callbacks_owed_;
    if (wanted()) raft_.SnapshotFailed(follower.replica);
    co_return;
  }
  const raft::SnapshotInfo snapshot = raft_.DescribeApplied();
  wire::SnapshotChunk::End end;
  end.set_from_node(raft_.self().node.value);
  end.set_from_replica(raft_.self().replica.value);
  end.set_term(term.value);
  *end.mutable_last() = ToWire(snapshot.last);
  *end.mutable_membership() = ToWire(snapshot.membership);
  end.set_last_token(group().last_token());

  uint64_t sent_bytes = 0;
  const std::function<bool(size_t)> go_on = [&](size_t bytes) {
    restoring_[follower.replica] = sent_bytes += bytes;
    return wanted();
  };
  const bool sent = co_await SendSnapshot(host_, group(), follower, std::move(end), go_on);
  --callbacks_owed_;
  if (!wanted()) co_return;
  if (sent) {
    host_.metrics().snapshots_sent.Increment();
    raft_.SnapshotSent(follower.replica, snapshot.last.index);
  } else {
    raft_.SnapshotFailed(follower.replica);
  }
  Wake();
}

wire::Outcome Replica::Receive(const wire::SnapshotChunk& chunk) {
  if (stopped() || chunk.to_replica() != raft_.self().replica.value) return wire::INVALID;
  if (installing() || host_.store().congested()) return wire::OVERLOADED;
  if (!stage_.Add(chunk)) return wire::INVALID;
  if (!chunk.has_end()) return wire::OK;

  const wire::SnapshotChunk::End& end = chunk.end();
  // One from before a split would overwrite the child's rows. One from after it drops them, so that
  // waits until the catalog shows that a majority of the child's replicas have theirs.
  const Token last{end.has_last_token() ? end.last_token() : group().last_token()};
  if (last.value > group().last_token() || last.value < plan().last_token()) return wire::INVALID;

  raft::SnapshotInfo snapshot{FromWire(end.last()), FromWire(end.membership())};
  GuardEntries();
  const bool accepted =
      raft_.AcceptSnapshot({{end.from_replica()}, {end.from_node()}}, {end.term()}, snapshot);
  HaltOnFault();
  Rouse();
  Wake();
  if (accepted) {
    accepted_snapshot_.emplace(std::move(snapshot), last);
    host_.EndTurn();
    ContinueInstall();
  } else {
    store::Batch batch;
    stage_.Discard(batch);
    host_.store().Write(batch);
  }
  return wire::OK;
}

void Replica::ContinueInstallAfter(Duration delay) {
  ++callbacks_owed_;
  host_.loop().After(delay, [this] {
    --callbacks_owed_;
    if (!retired_) ContinueInstall();
  });
}

void Replica::ContinueInstall() {
  const bool congested = host_.store().congested();
  if (congested || stage_.CopySome()) {
    ContinueInstallAfter(congested ? 50ms : 1ms);
    return;
  }
  store::Batch batch;
  stage_.Discard(batch);
  store_.FinishInstall(batch);
  host_.store().Write(batch);
  host_.metrics().snapshots_installed.Increment();
  LogInfo("partition {} installed a snapshot at index {}", id(), raft_.applied());
  observer_.OnApplied();
}

}  // namespace roundel::node
