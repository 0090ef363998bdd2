// How a node that runs from an old copy of its folder is found out.
//
// Such a node has forgotten votes and acknowledgements, so it must not vote. Each start begins a
// run with a random id, and each frame says how far that run has synced. Peers remember it. A copy
// lacks the later runs, or ends one of them too early, however long it goes on to run itself.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "base/id.h"
#include "node/store/store.h"
#include "roundel/wire/frame.pb.h"
#include "roundel/wire/records.pb.h"

namespace roundel::node {

// Whether `history` has all that a peer remembers, who last heard from `run`.
bool Continues(const wire::History& history, const wire::History::Run& run);

// Ends the last run at the store's `sequence`, unless it has been ended.
void EndLastRun(wire::History& history, uint64_t sequence);

// The node's own runs. Any thread may call it. It writes to the store, and leaves syncing to the
// caller.
class OwnHistory {
 public:
  // Begins a run. Nothing may have been written to a used store since it was opened.
  OwnHistory(store::Store& store, Loop& loop);

  uint64_t run() const { return run_; }
  uint64_t position() const { return position_; }
  // The store has synced through `sequence`. Call it before saying anything that rests on that.
  void Advance(uint64_t sequence);
  // Call it before taking a Raft message. Whatever is synced in answer then includes the fact.
  void NoteVoting();
  // Leaves no trace of a run that has told nobody of itself. A twin that is started again and again
  // would otherwise push the runs that give it away out of its history.
  void Retract();
  wire::History Describe() const;

  wire::OwnRecord::Refusal refusal() const;
  void SetRefusal(wire::OwnRecord::Refusal refusal);

  // Whether run after run has been cut short, for at least this long.
  bool KeepsCrashing(Duration duration, WallTime now) const;
  // This run has lasted, or is stopping cleanly.
  void ForgetCrashes();

 private:
  store::Store& store_;
  const uint64_t run_;
  std::atomic<uint64_t> position_ = 0;
  std::atomic<bool> voted_ = false;
  mutable std::mutex mu_;
  wire::OwnRecord record_;  // Guarded by mu_.
};

// What the node remembers of others' histories. Any thread may call it.
class PeerHistories {
 public:
  explicit PeerHistories(store::Store& store);

  // Whether the history is of another copy of the node's folder than the one that is remembered.
  bool Disputes(NodeId node, const wire::History& history) const;
  // Says whether the handshake is from the run that is now remembered. One that is disputed never
  // is.
  bool Meet(NodeId node, const wire::Handshake& handshake);
  // Says the same of a frame, and remembers its position if so.
  bool Hear(const wire::Sender& sender);
  // With the number 0 if none is.
  wire::History::Run LastRunOf(NodeId node) const;
  bool OldCopyServed(NodeId node) const;

  // Writes what has changed, without syncing. Says whether anything had.
  bool Save();

 private:
  store::Store& store_;
  // So that asking is cheap where it has never happened.
  std::atomic<bool> any_old_copy_served_ = false;
  mutable std::mutex mu_;
  std::map<NodeId, wire::PeerRecord> peers_;  // Guarded by mu_.
  std::set<NodeId> unsaved_;                  // Guarded by mu_.
};

}  // namespace roundel::node
