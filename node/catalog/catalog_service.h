#pragma once

#include <deque>
#include <optional>

#include "node/capacity/pool.h"
#include "node/catalog/job_keeper.h"
#include "node/catalog/progress.h"
#include "node/catalog/ring_manager.h"
#include "node/catalog/scaler.h"
#include "node/catalog/trigger_keeper.h"
#include "node/replica/service.h"

namespace roundel::node {

// Serves the catalog. Its leader also takes the nodes' reports, from which it shares out capacity,
// looks after the ring, and sees when every partition has done its part of a change.
class CatalogService final : public Service {
 public:
  using Service::Service;

  void Handle(Call&& call) override;
  void Tick() override;

 private:
  struct Watcher {
    Call call;
    Instant until;
  };

  void OnLeadership(Leadership& leadership) override;
  void OnApplied() override;
  void ServeRead(Call&& call) override;
  void AnswerFetch(const Call& call);
  void ServeTrigger(const Call& call);

  // For a NodeReport, a DescribeUsage or a RenewLease.
  wire::Reply ServeSoftState(const wire::Request& request);
  wire::Reply NoteKeyUses(const wire::KeyUses& reported);
  void SaveBalances(Leadership& leadership);
  WallTime Stamp() { return host().clocks().Stamp(replica().plan()); }
  HistoryTime HistoryNow();

  std::deque<Watcher> watchers_;

  // Soft state, which reports rebuild.
  std::optional<capacity::Pool> pool_;
  Instant balances_saved_at_;
  Instant retire_streams_at_;
  Scaler scaler_;
  Progress progress_;
  RingManager ring_manager_;
  JobKeeper job_keeper_;
  TriggerKeeper trigger_keeper_;
};

}  // namespace roundel::node
