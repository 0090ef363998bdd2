#pragma once

#include <deque>
#include <map>

#include "node/partition/decider.h"
#include "node/partition/maintenance.h"
#include "node/partition/participant.h"
#include "node/partition/read.h"
#include "node/partition/searcher.h"
#include "node/partition/splitter.h"

namespace roundel::node {

// Serves one range of tokens, of every table and index. It passes each request to the part whose
// business it is, and holds the answer until what that rests on is safe.
class Partition final : public Service {
 public:
  Partition(Host& host, NodeId node, wire::ReplicaRecord record, uint64_t log_retention_bytes,
            capacity::Meter& meter, Searcher& searcher);

  void Handle(Call&& call) override;
  std::vector<store::Read> ReadsOf(const wire::Request& request) override;
  void Tick() override;
  bool quiet() override;
  std::optional<wire::PartitionLoad> TakeLoad() override;
  void OnCatalog() override;
  wire::NodeDescription::Replica Describe() override;
  uint64_t outbox_bytes() const override { return outbox_.bytes(); }
  void AddHistoryBytes(std::map<TableId, uint64_t>& sums) override;
  bool busy() const override {
    return Service::busy() || outbox_.busy() || decider_.busy() || participant_.busy() ||
           splitter_.busy() || tasks_.running() > 0;
  }

 private:
  // A read of a stream that waits for its next record.
  struct Subscriber {
    Call call;
    Instant until;
  };

  // A prepare that waits for another transaction's locks.
  struct LockWaiter {
    Call call;
    Instant until;
  };

  void OnLeadership(Leadership& leadership) override;
  void OnLeadershipEnd() override;
  void OnApplied() override;
  void OnAppliedAsLeader(std::span<const raft::Entry> entries) override {
    searcher_.OnApplied(entries);
  }

  void ServeRead(Call&& call) override;
  // The answer to a request for tokens that the partition has given up, or never had.
  std::optional<wire::Reply> RefusalOfRange(const wire::Request& request);
  // The table to read from, or the answer that refuses the call.
  Gate::TableOrRefusal AdmitRead(const Call& call);
  TableRows RowsOf(const cluster::Table& table);
  wire::Reply EvaluateRead(const Call& call);
  Task<> ReadPage(Call call);
  Task<wire::Reply> EvaluatePage(const Call& call);
  Task<> ReadPast(Call call);
  Task<> Search(Call call);
  // The table whose history is fit to be read, or the answer that refuses the call.
  Gate::TableOrRefusal AdmitHistoryRead(const Call& call);

  // Of a Write, a Prepare or a Decide.
  RetryRecords::Identity IdentityOf(const wire::Request& request);
  // These take a Write or a Prepare. The second leaves it unanswered if the evaluator is behind.
  void Change(Call&& call);
  void TryChange(const Call& call, Evaluator& evaluator);
  Task<> ChangeInBulk(Call call);
  void Write(const Call& call, Evaluator& evaluator);
  void Prepare(const Call& call, Evaluator& evaluator);
  void WaitForLock(Call&& call);
  void ReviewLockWaiters();

  Task<> FillWithinTick();

  void Deliver(const Call& call);
  void Decide(const Call& call);
  void Resolve(const Call& call);
  void ReadVersions(const Call& call);

  // Whether the work with this BackfillMark is done, and delivered to the global indexes.
  bool HasFinished(const std::string& mark_key);
  bool HasFilled(TableId id);
  bool HasDoneStepOfRewind(const cluster::Table& table);
  // Answers once the global indexes have all that is applied, if `wait` is set.
  void AnswerAfterIndexes(const Caller& caller, wire::Reply reply, bool wait);

  Searcher& searcher_;
  Statistics statistics_;
  Gate gate_;
  Outbox outbox_;
  Locks locks_;
  ExpirySchedule expiry_schedule_;
  Writer writer_;
  Participant participant_;
  Decider decider_;
  HistoryKeeper histories_;
  Maintenance maintenance_;
  Splitter splitter_;
  std::deque<Subscriber> subscribers_;
  // Of the answers to ReadVersions that wait to be confirmed.
  size_t unconfirmed_bytes_ = 0;
  // By the age of their transactions.
  std::multimap<int64_t, LockWaiter> lock_waiters_;
  TaskScope tasks_;
};

}  // namespace roundel::node
