#include "node/catalog/job_keeper.h"

#include <algorithm>
#include <utility>

#include "cluster/job.h"
#include "node/catalog/job_change.h"
#include "node/replica/call.h"

namespace roundel::node {
namespace {

// A job that no worker takes in this time, though none is busy, has no worker.
constexpr Duration kLongestNeglect = 30s;
// As on AWS.
constexpr Duration kEndedJobLife = 90 * 24h;

// The report that the job's worker would make, if it could.
wire::JobChange Interruption(const wire::Job& job) {
  wire::JobChange change;
  wire::JobChange::Report& report = *change.mutable_report();
  report.set_job(job.id());
  report.set_lease(job.lease());
  report.set_outcome(wire::JobChange::Report::INTERRUPTED);
  wire::Job::Failure& failure = *report.mutable_failure();
  if (job.lease() != 0) {
    failure.set_code("WorkerLost");
    failure.set_message(fmt::format("The router {} had the job, and fell silent", job.worker()));
  } else {
    failure.set_code("NoWorker");
    failure.set_message(
        "No router has taken the job. One must run with --jobs and credentials for S3");
  }
  return change;
}

void Wake(uint64_t id, WallTime time, CatalogEdit& edit) {
  wire::Cluster cluster = edit.cluster();
  wire::Job& job = *std::ranges::find(*cluster.mutable_jobs(), id, &wire::Job::id);
  job.set_state(wire::Job::ACTIVE);
  // Turns that were missed are not made up for.
  const Duration interval = std::chrono::seconds(job.schedule().interval_seconds());
  const bool punctual =
      job.failures() == 0 && time < FromUnixMillis(job.due_unix_millis()) + (interval / 2);
  job.set_turn_unix_millis(punctual ? job.due_unix_millis() : UnixMillis(time));
  job.clear_due_unix_millis();
  edit.PutCluster(cluster);
}

// By the table's id, since a table that is deleted keeps its history under another name.
bool Unpin(const wire::Job& job, const cluster::Catalog& catalog, CatalogEdit& edit) {
  const cluster::Table* pinned = catalog.FindTable(TableId{job.table_id()});
  if (pinned == nullptr || std::ranges::count(pinned->entry.recovery().pins(), job.id(),
                                              &wire::Recovery::Pin::holder) == 0) {
    return false;
  }
  wire::Table table = pinned->entry;
  auto& pins = *table.mutable_recovery()->mutable_pins();
  pins.erase(std::ranges::find(pins, job.id(), &wire::Recovery::Pin::holder));
  edit.PutTable(table);
  // A deletion ends only once every partition has the table's latest version.
  if (table.deleting()) edit.RaiseFence();
  return true;
}

void Forget(uint64_t id, CatalogEdit& edit) {
  wire::Cluster cluster = edit.cluster();
  cluster.mutable_jobs()->erase(std::ranges::find(cluster.jobs(), id, &wire::Job::id));
  edit.PutCluster(cluster);
}

}  // namespace

wire::Reply JobKeeper::Renew(const wire::RenewLease& renewal, const cluster::Catalog& catalog,
                             Instant now) {
  if (cluster::HasLost(catalog.cluster(), renewal.job(), renewal.lease())) {
    return ReplyOf(wire::IN_USE, "this worker has lost its lease");
  }
  const auto silence = silences_.find(renewal.job());
  if (silence != silences_.end()) silence->second.since = now;
  return {};
}

void JobKeeper::Observe(const wire::Cluster& cluster, Instant now) {
  const bool busy =
      std::ranges::any_of(cluster.jobs(), [](const wire::Job& job) { return job.lease() != 0; });
  std::map<uint64_t, Silence> next;
  for (const wire::Job& job : cluster.jobs()) {
    if (job.state() != wire::Job::ACTIVE) continue;
    const auto known = silences_.find(job.id());
    const bool goes_on = known != silences_.end() && known->second.lease == job.lease() &&
                         (job.lease() != 0 || !busy);
    next[job.id()] = goes_on ? known->second : Silence{job.lease(), now};
  }
  silences_ = std::move(next);
}

bool JobKeeper::Tend(const wire::Job& job, const cluster::Catalog& catalog, Instant now,
                     WallTime time, CatalogEdit& edit) const {
  if (job.state() == wire::Job::ACTIVE) {
    const Duration patience = job.lease() != 0 ? cluster::kLeaseTime : kLongestNeglect;
    return now - silences_.at(job.id()).since > patience &&
           EvaluateJobChange(Interruption(job), catalog, time, HistoryTime(), edit).outcome() ==
               wire::OK;
  }
  if (job.state() == wire::Job::WAITING) {
    if (time < FromUnixMillis(job.due_unix_millis())) return false;
    Wake(job.id(), time, edit);
    return true;
  }
  if (Unpin(job, catalog, edit)) return true;
  if (time < FromUnixMillis(job.ended_unix_millis()) + kEndedJobLife) return false;
  Forget(job.id(), edit);
  return true;
}

void JobKeeper::Tick(const cluster::Catalog& catalog, Instant now, WallTime time,
                     Leadership& leadership) {
  if (catalog.cluster().jobs().empty()) return;
  Observe(catalog.cluster(), now);
  CatalogEdit edit(leadership);
  // The decisions rest on the copy, so it must have all that has been proposed.
  if (leadership.full() || edit.version() != catalog.version() + 1) return;
  for (const wire::Job& job : catalog.cluster().jobs()) {
    if (!Tend(job, catalog, now, time, edit)) continue;
    leadership.Propose(std::move(edit).Finish(), nullptr);
    return;
  }
}

}  // namespace roundel::node
