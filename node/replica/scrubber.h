#pragma once

#include <optional>

#include "node/replica/replica.h"
#include "node/replica/row_pages.h"

namespace roundel::node {

// Asks the catalog to remove a replica from its group, which then grows again. Says whether it has
// gone; until then, ask again.
Task<absl::StatusOr<bool>> AskToRebuild(cluster::Proxy& proxy, PartitionId group, uint64_t replica,
                                        Instant deadline);

// Compares a group's replicas. The leader puts a mark in the log, each replica takes a digest of
// its rows as of that entry, and the leader asks the catalog to rebuild one that is outvoted.
// Reading every row also tests every checksum of the store.
class Scrubber {
 public:
  Scrubber(Host& host, Replica& replica) : host_(host), replica_(replica) {}

  // On any replica.
  void OnMark(raft::LogIndex index);
  wire::Reply Serve(const wire::FetchDigest& fetch) const;

  // On the leader, while it may commit. The first is for every tick.
  void Step(Leadership& leadership);
  wire::Reply Serve(const wire::Scrub& scrub, Leadership& leadership);

  // On the leader, before it sends a snapshot. False if a comparison finds that its rows differ
  // from another replica's, with no majority on its side. True also if there is none to compare
  // with.
  Task<bool> ConfirmRows();

  bool busy() const { return tasks_.running() > 0; }

 private:
  Task<> TakeDigest(raft::LogIndex index, RowPages pages);
  void BeginUnlessBegun(Leadership& leadership);
  Task<> Compare(raft::LogIndex index, raft::Term term);
  Task<wire::ScrubReport::Finding> Examine(raft::Member member, raft::LogIndex index,
                                           raft::Term term);
  Task<> Rebuild(wire::Placement replica);
  bool Leads(raft::Term term);
  bool CanCompare() const;

  Host& host_;
  Replica& replica_;
  // The last mark applied, and its digest once that is taken.
  raft::LogIndex marked_;
  std::optional<wire::Digest> digest_;

  // As of the last step: the time between scrubs, and how often it has passed since 1970.
  Duration interval_{};
  int64_t period_ = 0;
  // The last comparison begun here, and the term in which it was.
  wire::ScrubReport report_;
  raft::Term report_term_;
  // Until then ConfirmRows stands by its last refusal.
  Instant disputed_until_ = Instant::min();
  TaskScope tasks_;
};

}  // namespace roundel::node
