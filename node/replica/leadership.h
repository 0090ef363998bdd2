#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/any_invocable.h>

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "net/link.h"
#include "node/raft/raft.h"
#include "node/store/store.h"

namespace roundel::node {

// The rows that a leader has proposed and not yet applied. Evaluating against them lets a write
// build on the one before without waiting for it, so a hot key is pipelined.
//
// It points into the batches that it is given, and sees only their puts and deletes: a leader
// deletes by range only what it will never read again.
class Overlay {
 public:
  // The value, or nothing for a row that is deleted.
  using Row = std::optional<std::string_view>;

  // `changes` must stay in place until it is removed, oldest first.
  void Add(std::string_view changes);
  void Remove(std::string_view changes);
  void Clear() { rows_.clear(); }

  // Null if no proposal touches the key.
  const Row* Find(std::string_view key) const;
  // The keys in the range that proposals touch, in no order. It goes through all that they do.
  std::vector<std::string_view> KeysIn(std::string_view begin, std::string_view end) const;

 private:
  absl::flat_hash_map<std::string_view, Row> rows_;
};

// Raft sends a large entry alone, but its frame may begin with a few small messages.
inline constexpr size_t kFrameMarginBytes = 512 << 10;
inline constexpr size_t kMaxEntryBytes = net::kMaxFrameBytes - kFrameMarginBytes;

// A replica's time as leader, from applying the first entry of its term until it is deposed: the
// writes and reads that are under way in it.
class Leadership {
 public:
  // Is told whether the wait succeeded, or the leadership ended first. A write whose leadership
  // ended may still be committed by the next leader.
  using Done = absl::AnyInvocable<void(bool succeeded)>;

  // `wake` asks for the Raft's effects to be taken.
  Leadership(raft::Raft& raft, const store::Reader& store, absl::AnyInvocable<void()> wake);

  raft::Term term() const { return term_; }
  // Whether the replica still leads in this leadership's term.
  bool current() const {
    return raft_.role() == raft::Role::kLeader && raft_.term() == term_ &&
           !(ends_at_ && raft_.applied() >= *ends_at_);
  }
  bool handing_over() const { return raft_.transferring() || ends_at_; }
  // Whether so much is under way that more should be refused.
  bool full() const;
  // Whether a proposal deletes a range, which Latest does not show. It goes through them all.
  bool deletes_ranges() const;
  bool idle() const { return writes_.empty() && reads_.empty(); }

  // A row as it will be once everything proposed is applied. An answer that rests on it must wait
  // for Propose or Barrier.
  std::optional<std::string> Latest(std::string_view key) const;
  // The keys in the range that are proposed and not yet applied, in no order.
  std::vector<std::string_view> ProposedKeys(const store::Range& range) const {
    return overlay_.KeysIn(range.begin, range.end);
  }
  // Adds to `changes` what deletes all such rows in the range, which must never be read again.
  void Clear(const store::Range& range, store::Batch& changes) const;
  // Where the next proposal will be in the log.
  raft::LogIndex next_index() const { return raft_.last_index() + 1; }
  raft::LogIndex applied() const { return raft_.applied(); }

  // Replicates `changes`, and waits until they are committed and applied. Not while handing over.
  //
  // Callers keep within kMaxEntryBytes. Should one fail to, its changes are dropped with all that
  // follow, and the leadership ends, since what the caller holds in memory now differs from the
  // log. The replica begins another at once.
  void Propose(store::Batch changes, Done done);
  // Replicates changes that outdate what the callers hold in memory. The leadership takes no more,
  // and once they are applied it ends, and the replica begins another.
  void ProposeLast(store::Batch changes);
  // Waits until all that is proposed so far is applied.
  void Barrier(Done done);
  // Waits until the store holds every write that any leader has acknowledged so far.
  void ConfirmRead(Done done);
  // Waits until what Latest gives now is known to be committed, and to have been the newest.
  void ConfirmLatest(Done done);

  // For the replica, once a turn's effects are in the store.
  void Advance(raft::LogIndex applied, const std::optional<raft::ConfirmedReads>& confirmed);
  void End();

 private:
  struct Write {
    raft::LogIndex index;
    raft::Command changes;  // Null for Barrier.
    Done done;
  };
  struct Read {
    raft::ReadTicket ticket;
    std::optional<raft::LogIndex> serve_at;
    Done done;
  };

  raft::Raft& raft_;
  const store::Reader& store_;
  absl::AnyInvocable<void()> wake_;
  raft::Term term_;
  // Its last entry: from ProposeLast, or an empty one in place of one that was too large.
  std::optional<raft::LogIndex> ends_at_;
  Overlay overlay_;
  std::deque<Write> writes_;
  std::deque<Read> reads_;
};

}  // namespace roundel::node
