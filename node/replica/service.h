#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <optional>
#include <vector>

#include "node/replica/call.h"
#include "node/replica/mover.h"
#include "node/replica/replica.h"
#include "node/replica/retry_records.h"
#include "node/replica/scrubber.h"

namespace roundel::node {

// What a write comes to. Without `changes` it was turned away, and a retry is evaluated afresh. If
// its outcome is then WORKING, it is not answered either, since it will be evaluated again.
struct WriteResult {
  wire::Reply reply;
  std::optional<store::Batch> changes;
};

// Answers requests from a replica's state: a partition's items, or the catalog. This base holds
// what the two share, which is when a read may be served, how a write takes effect once, and the
// group's moves and scrubs.
class Service : protected Replica::Observer {
 public:
  Service(Host& host, NodeId node, wire::ReplicaRecord record, uint64_t log_retention_bytes);

  Replica& replica() { return replica_; }

  virtual void Handle(Call&& call) = 0;
  // A guess at the rows that Handle would read on the loop.
  virtual std::vector<store::Read> ReadsOf(const wire::Request& /*request*/) { return {}; }
  // For a Scrub or a FetchDigest.
  void HandleScrub(const Call& call);
  // Tells the caller who leads, too.
  void Answer(const Caller& caller, wire::Reply&& reply) const;
  // Every 50 ms, but only once a second while it is quiet.
  virtual void Tick();
  virtual bool quiet() { return replica_.quiet() && !mover_.has_move() && !scrubber_.busy(); }
  // Once a second. Gives what the catalog should hear of a partition that this replica leads.
  virtual std::optional<wire::PartitionLoad> TakeLoad() { return std::nullopt; }
  // The host's catalog has changed.
  virtual void OnCatalog();
  virtual wire::NodeDescription::Replica Describe() { return replica_.Describe(); }
  // What it has yet to deliver to global indexes.
  virtual uint64_t outbox_bytes() const { return 0; }
  // For a leader. Adds what it holds of each history that `sums` has.
  virtual void AddHistoryBytes(std::map<TableId, uint64_t>& /*sums*/) {}
  // Whether anything under way refers to it, so that it may not be destroyed.
  virtual bool busy() const { return replica_.busy() || mover_.busy() || scrubber_.busy(); }

 protected:
  // Takes over a write's result once that is committed, in place of answering at once.
  using OnCommit = std::function<void(const Caller&, wire::Reply)>;

  void OnLeadership(Leadership& leadership) override;

  // Passes the call to ServeRead as soon as the applied state is fresh enough for it.
  void Read(Call&& call);
  virtual void ServeRead(Call&& call) = 0;
  // Answers with the request's first result if it has one. If not, commits what `evaluate` decides
  // and answers then: even a write that fails its condition rests on state that may never commit.
  void WriteOnce(const Call& call, const RetryRecords::Identity& identity,
                 absl::FunctionRef<WriteResult(Leadership&)> evaluate, OnCommit on_commit = {});
  // For a leader.
  const RetryRecords& retries() const { return *retries_; }

  // Null unless the replica leads and may commit.
  Leadership* writable();
  // The same, if there is room for another write. If not, the call has been answered.
  Leadership* Admit(const Call& call);
  // Gives the caller `reply` if the wait succeeds, and INTERRUPTED if not.
  Leadership::Done AnswerIfDone(Caller caller, wire::Reply reply) const;

  Host& host() { return host_; }
  bool short_of_space() const { return !full_node_.empty(); }

 private:
  void OnScrubMark(raft::LogIndex index) override { scrubber_.OnMark(index); }
  Task<bool> ConfirmRows() override { return scrubber_.ConfirmRows(); }
  // Turns away a request that may add data, if a replica's node is short of space.
  std::optional<wire::Reply> RefusalForSpace(const wire::Request& request) const;

  Host& host_;
  Replica replica_;
  Mover mover_{host_, replica_};
  Scrubber scrubber_{host_, replica_};
  // Of the latest leadership, and valid only while that is current.
  std::optional<RetryRecords> retries_;
  // For a leader, the address of a replica's node that is short of space.
  std::string full_node_;
};

}  // namespace roundel::node
