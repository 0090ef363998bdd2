#pragma once

#include <deque>

#include "node/partition/home.h"
#include "node/partition/participant.h"
#include "node/partition/upkeep.h"

namespace roundel::node {

// Serves one range of tokens, of every table and index. It passes each request to the part whose
// business it is, and holds the answer until what that rests on is safe.
class Partition final : public Service {
 public:
  Partition(Host& host, NodeId node, wire::ReplicaRecord record, uint64_t log_retention_bytes,
            capacity::Meter& meter);

  void Handle(Call call) override;
  void Tick() override;
  void OnCatalog() override;
  wire::NodeDescription::Replica Describe() override;
  uint64_t outbox_bytes() const override { return outbox_.bytes(); }
  bool busy() const override {
    return Service::busy() || outbox_.busy() || home_.busy() || participant_.busy();
  }

 private:
  // A read of a stream that waits for its next record.
  struct Subscriber {
    Call call;
    Instant until;
  };

  void OnTenure(Tenure& tenure) override;
  void OnTenureEnd() override;
  void OnApplied() override;

  void ServeRead(Call call) override;
  wire::Reply EvaluateRead(const Call& call);
  void Write(const Call& call);
  void Deliver(const Call& call);
  void Prepare(const Call& call);
  void Decide(const Call& call);
  void Resolve(const Call& call);
  void ReadVersions(const Call& call);

  // Whether the backfill of this index, backup or restored table is done and delivered.
  bool HasFilled(TableId id);
  // Answers once the global indexes have all that is applied, if `wait` is set.
  void AnswerAfterIndexes(const Caller& caller, wire::Reply reply, bool wait);

  Gate gate_;
  Outbox outbox_;
  Locks locks_;
  ExpirySchedule expiry_schedule_;
  Writer writer_;
  Participant participant_;
  Home home_;
  Upkeep upkeep_;
  std::deque<Subscriber> subscribers_;
  // Of the answers to ReadVersions that wait to be vouched for.
  size_t unvouched_bytes_ = 0;
};

}  // namespace roundel::node
