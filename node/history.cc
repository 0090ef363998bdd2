#include "node/history.h"

#include <algorithm>

#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

using Run = wire::History::Run;

constexpr int kRunsKept = 1024;
constexpr uint32_t kCrashesInALoop = 3;

const Run& LastRun(const wire::History& history) { return *history.runs().rbegin(); }
Run& LastRun(wire::History& history) { return *history.mutable_runs()->rbegin(); }

const Run* FindRun(const wire::History& history, uint64_t id) {
  const auto found = std::ranges::find(history.runs(), id, &Run::id);
  return found != history.runs().end() ? &*found : nullptr;
}

bool Reaches(const wire::History& history, const Run& run) {
  const Run* own = FindRun(history, run.id());
  return own != nullptr && own->position() >= run.position();
}

// Of a history that has left the remembered one.
bool VotedSince(const wire::History& history, const wire::History& remembered) {
  return std::ranges::any_of(history.runs(), [&](const Run& run) {
    return run.voted() && run.number() >= remembered.runs(0).number() &&
           FindRun(remembered, run.id()) == nullptr;
  });
}

// A handshake may be overtaken by later frames, and even by a later run.
bool IsOvertaken(const wire::History& told, const wire::History& remembered) {
  return Reaches(remembered, LastRun(told));
}

bool Departs(const wire::History& told, const wire::History& remembered) {
  return !remembered.runs().empty() && !IsOvertaken(told, remembered) &&
         !Continues(told, LastRun(remembered));
}

void SaveRecord(store::Store& store, const wire::OwnRecord& record) {
  store::Batch batch;
  batch.Put(store::kOwnRecordKey, record.SerializeAsString());
  store.Write(batch);
}

int64_t UnixSecondsAt(WallTime time) {
  return std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
}

}  // namespace

bool Continues(const wire::History& history, const Run& run) {
  return Reaches(history, run) || run.number() < history.runs(0).number();
}

void EndLastRun(wire::History& history, uint64_t sequence) {
  if (!history.runs().empty() && LastRun(history).position() == 0) {
    LastRun(history).set_position(sequence);
  }
}

OwnHistory::OwnHistory(store::Store& store, Loop& loop)
    : store_(store),
      run_(loop.Random() | 1),
      record_(store::Decode<wire::OwnRecord>(store.Get(store::kOwnRecordKey))) {
  wire::History& history = *record_.mutable_history();
  EndLastRun(history, store.sequence());
  const uint64_t number = history.runs().empty() ? 1 : LastRun(history).number() + 1;
  Run& run = *history.add_runs();
  run.set_number(number);
  run.set_id(run_);
  if (history.runs_size() > kRunsKept) history.mutable_runs()->DeleteSubrange(0, 1);

  if (record_.short_runs() == 0) {
    record_.set_short_runs_since_unix_seconds(UnixSecondsAt(loop.WallClock()));
  }
  record_.set_short_runs(record_.short_runs() + 1);
  SaveRecord(store_, record_);
}

// Several loops sync, and hear of it in any order.
void OwnHistory::Advance(uint64_t sequence) {
  uint64_t known = position_;
  while (known < sequence && !position_.compare_exchange_weak(known, sequence)) {
  }
}

void OwnHistory::NoteVoting() {
  if (voted_) return;
  const std::lock_guard lock(mu_);
  LastRun(*record_.mutable_history()).set_voted(true);
  SaveRecord(store_, record_);
  voted_ = true;
}

void OwnHistory::Retract() {
  const std::lock_guard lock(mu_);
  wire::OwnRecord record = record_;
  record.mutable_history()->mutable_runs()->RemoveLast();
  record.clear_short_runs();
  SaveRecord(store_, record);
}

wire::History OwnHistory::Describe() const {
  const std::lock_guard lock(mu_);
  wire::History history = record_.history();
  LastRun(history).set_position(position_);
  return history;
}

wire::OwnRecord::Refusal OwnHistory::refusal() const {
  const std::lock_guard lock(mu_);
  return record_.refusal();
}

void OwnHistory::SetRefusal(wire::OwnRecord::Refusal refusal) {
  const std::lock_guard lock(mu_);
  record_.set_refusal(refusal);
  SaveRecord(store_, record_);
}

// This run is among the short ones until it has lasted.
bool OwnHistory::KeepsCrashing(Duration duration, WallTime now) const {
  const std::lock_guard lock(mu_);
  return record_.short_runs() > kCrashesInALoop &&
         UnixSecondsAt(now - duration) >= record_.short_runs_since_unix_seconds();
}

void OwnHistory::ForgetCrashes() {
  const std::lock_guard lock(mu_);
  record_.clear_short_runs();
  SaveRecord(store_, record_);
}

PeerHistories::PeerHistories(store::Store& store) : store_(store) {
  for (auto row = store.Scan(store::Prefixed(store::kPeerPrefix), store::Direction::kForward);
       row->valid(); row->Next()) {
    const NodeId node{ByteReader(row->key().substr(store::kPeerPrefix.size())).Fixed64()};
    peers_[node] = store::Decode<wire::PeerRecord>(row->value());
    if (peers_[node].old_copy_served()) any_old_copy_served_ = true;
  }
}

bool PeerHistories::Disputes(NodeId node, const wire::History& history) const {
  const std::lock_guard lock(mu_);
  const auto peer = peers_.find(node);
  return peer != peers_.end() && !history.runs().empty() &&
         Departs(history, peer->second.history());
}

bool PeerHistories::Meet(NodeId node, const wire::Handshake& handshake) {
  const wire::History& told = handshake.history();
  if (told.runs().empty()) return false;
  const std::lock_guard lock(mu_);
  wire::PeerRecord& peer = peers_[node];
  if (Departs(told, peer.history())) {
    if (!peer.old_copy_served() && VotedSince(told, peer.history())) {
      peer.set_old_copy_served(true);
      any_old_copy_served_ = true;
      unsaved_.insert(node);
    }
    return false;
  }
  if (!IsOvertaken(told, peer.history())) {
    *peer.mutable_history() = told;
    unsaved_.insert(node);
  }
  if (LastRun(peer.history()).id() != LastRun(told).id()) return false;
  // A member that had heeded the copy would dispute the original. So the copy voted among
  // unknown nodes.
  if (peer.old_copy_served() && handshake.undisputed()) {
    peer.set_old_copy_served(false);
    unsaved_.insert(node);
  }
  return true;
}

bool PeerHistories::Hear(const wire::Sender& sender) {
  const std::lock_guard lock(mu_);
  const auto peer = peers_.find({sender.node()});
  if (peer == peers_.end()) return false;
  Run& run = LastRun(*peer->second.mutable_history());
  if (run.id() != sender.run()) return false;
  if (sender.position() > run.position()) {
    run.set_position(sender.position());
    unsaved_.insert(peer->first);
  }
  return true;
}

Run PeerHistories::LastRunOf(NodeId node) const {
  const std::lock_guard lock(mu_);
  const auto peer = peers_.find(node);
  return peer != peers_.end() ? LastRun(peer->second.history()) : Run();
}

bool PeerHistories::OldCopyServed(NodeId node) const {
  if (!any_old_copy_served_) return false;
  const std::lock_guard lock(mu_);
  const auto peer = peers_.find(node);
  return peer != peers_.end() && peer->second.old_copy_served();
}

bool PeerHistories::Save() {
  store::Batch batch;
  {
    const std::lock_guard lock(mu_);
    for (const NodeId node : std::exchange(unsaved_, {})) {
      batch.Put(store::PeerKey(node), peers_[node].SerializeAsString());
    }
  }
  if (!batch.empty()) store_.Write(batch);
  return !batch.empty();
}

}  // namespace roundel::node
