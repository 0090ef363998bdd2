#include "node/catalog/job_change.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "base/check.h"
#include "cluster/job.h"
#include "node/catalog/change.h"
#include "node/replica/call.h"

namespace roundel::node {
namespace {

using Jobs = google::protobuf::RepeatedPtrField<wire::Job>;
using JobReport = wire::JobChange::Report;

constexpr Duration kLongestJobPause = 5min;

wire::Reply ReplyWithJob(const wire::Job& job) {
  wire::Reply reply;
  *reply.mutable_job() = job;
  return reply;
}

wire::Reply TooManyJobs(std::string_view what) {
  return ReplyOf(wire::LIMIT_EXCEEDED, fmt::format("Subscriber limit exceeded: {}", what));
}

// Drops the oldest jobs that have ended until `job` fits, or says why it cannot.
std::optional<wire::Reply> MakeRoomForJob(const wire::Job& job, Jobs& jobs) {
  const auto rivals = std::ranges::count_if(jobs, [&](const wire::Job& other) {
    return !cluster::HasEnded(other) && other.has_schedule() == job.has_schedule();
  });
  if (job.has_schedule() && rivals >= kMaxSchedules) {
    return TooManyJobs(fmt::format("A cluster has at most {} backup schedules", kMaxSchedules));
  }
  if (!job.has_schedule() && rivals >= kMaxRunningJobs) {
    return TooManyJobs(
        fmt::format("At most {} exports and imports can be in progress", kMaxRunningJobs));
  }
  size_t bytes = job.ByteSizeLong();
  for (const wire::Job& other : jobs) bytes += other.ByteSizeLong();
  while (jobs.size() >= kMaxJobs || bytes > kMaxBytesOfJobs) {
    const auto oldest = std::ranges::find_if(jobs, cluster::HasEnded);
    if (oldest == jobs.end()) {
      return TooManyJobs(fmt::format(
          "Backup schedules, and exports and imports in progress, may take {} bytes to describe",
          kMaxBytesOfJobs));
    }
    bytes -= oldest->ByteSizeLong();
    jobs.erase(oldest);
  }
  return std::nullopt;
}

// What a request said, without what the catalog and the workers have added.
std::string RequestOfJob(const wire::Job& job) {
  wire::Job asked;
  asked.set_table(job.table());
  asked.set_bucket(job.bucket());
  asked.set_prefix(job.prefix());
  if (job.has_export_table()) *asked.mutable_export_table() = job.export_table();
  if (job.has_import_table()) *asked.mutable_import_table() = job.import_table();
  return asked.SerializeAsString();
}

// The answer to a request whose token is in use, if it is.
std::optional<wire::Reply> AnswerToKnownToken(const wire::Job& job, const Jobs& jobs) {
  if (job.client_token().empty()) return std::nullopt;
  for (const wire::Job& other : jobs) {
    if (other.kind_case() != job.kind_case() || other.client_token() != job.client_token())
      continue;
    if (RequestOfJob(other) == RequestOfJob(job)) return ReplyWithJob(other);
    return ReplyOf(wire::REQUEST_ID_REUSED,
                   "The ClientToken was already used for a different request");
  }
  return std::nullopt;
}

// JobKeeper takes the pin away when the export has ended.
wire::Reply PinExport(wire::Job& job, HistoryTime now, CatalogEdit& edit) {
  std::optional<wire::Table> table = edit.FindTable(job.table());
  if (!table || table->deleting()) {
    return ReplyOf(wire::NO_SUCH_TABLE, fmt::format("Table not found: {}", job.table()));
  }
  const cluster::Stamp asked = job.export_table().time_unix_micros();
  const cluster::Stamp time =
      asked != 0 ? asked : cluster::WindowOf(*table, now.value_or(0)).latest;
  if (auto refusal = RefusalOfTime(*table, time, now)) return *std::move(refusal);
  job.set_table_id(table->id());
  job.set_time_unix_micros(time);
  wire::Recovery::Pin& pin = *table->mutable_recovery()->add_pins();
  pin.set_holder(job.id());
  pin.set_time(time);
  edit.PutTable(*table);
  return {};
}

// Gives a table and its indexes the rates that `model` has for them, or else no limits.
void PutWithRatesOf(const wire::Table& model, wire::Table table, CatalogEdit& edit) {
  *table.mutable_throughput() = model.throughput();
  for (wire::Index& index : *table.mutable_indexes()) {
    const auto namesake = std::ranges::find(model.indexes(), index.name(), &wire::Index::name);
    index.clear_throughput();
    if (namesake != model.indexes().end()) *index.mutable_throughput() = namesake->throughput();
  }
  edit.NextVersion();
  edit.PutTable(table);
}

// It has no rates until it is loaded, since an import is not to be throttled.
wire::Reply CreateImportedTable(wire::Job& job, const cluster::Catalog& known, WallTime now,
                                CatalogEdit& edit) {
  wire::CatalogChange change;
  wire::Table& table = *change.mutable_create_table();
  if (!table.ParseFromString(job.import_table().table())) {
    return ReplyOf(wire::INVALID, "The import's table is malformed");
  }
  table.mutable_restore()->set_loader(job.name());
  table.mutable_restore()->set_in_progress(true);
  wire::Reply reply = EvaluateChange(change, known, now, HistoryTime(), edit);
  if (reply.outcome() != wire::OK) return reply;
  job.set_table_id(reply.table().id());
  PutWithRatesOf(wire::Table(), reply.table(), edit);
  return reply;
}

wire::Reply StartTableJob(wire::Job job, const cluster::Catalog& known, WallTime now,
                          HistoryTime history_time, CatalogEdit& edit) {
  wire::Cluster cluster = edit.cluster();
  if (auto answer = AnswerToKnownToken(job, cluster.jobs())) return *std::move(answer);
  if (auto refusal = MakeRoomForJob(job, *cluster.mutable_jobs())) return *std::move(refusal);
  job.set_id(edit.NewId());
  job.set_created_unix_millis(UnixMillis(now));
  job.set_name(fmt::format("{}{}{:014}-{:08x}", job.table(),
                           job.has_export_table() ? cluster::kExportInfix : cluster::kImportInfix,
                           job.created_unix_millis(), static_cast<uint32_t>(job.id())));
  wire::Reply reply = job.has_export_table() ? PinExport(job, history_time, edit)
                                             : CreateImportedTable(job, known, now, edit);
  if (reply.outcome() != wire::OK) return reply;
  *cluster.add_jobs() = job;
  edit.NextVersion();
  edit.PutCluster(cluster);
  return ReplyWithJob(job);
}

Jobs::iterator ScheduleNamed(std::string_view name, Jobs& jobs) {
  return std::ranges::find_if(
      jobs, [name](const wire::Job& job) { return job.has_schedule() && job.name() == name; });
}

wire::Reply PutSchedule(wire::Job job, WallTime now, CatalogEdit& edit) {
  wire::Cluster cluster = edit.cluster();
  Jobs& jobs = *cluster.mutable_jobs();
  const auto shares_destination = [&job](const wire::Job& other) {
    return other.has_schedule() && other.bucket() == job.bucket() && other.prefix() == job.prefix();
  };
  job.set_id(edit.NewId());
  job.set_created_unix_millis(UnixMillis(now));
  job.set_turn_unix_millis(UnixMillis(now));
  if (const auto old = ScheduleNamed(job.name(), jobs); old != jobs.end()) {
    // So that changing a failing schedule does not silence its alert.
    if (shares_destination(*old)) {
      job.set_created_unix_millis(old->created_unix_millis());
      job.set_last_backup(old->last_backup());
      job.set_last_backup_unix_millis(old->last_backup_unix_millis());
    }
    jobs.erase(old);
  }
  if (const auto other = std::ranges::find_if(jobs, shares_destination); other != jobs.end()) {
    return ReplyOf(wire::IN_USE,
                   fmt::format("The schedule {} has this destination, and each would delete the "
                               "other's backups",
                               other->name()));
  }
  if (auto refusal = MakeRoomForJob(job, jobs)) return *std::move(refusal);
  *jobs.Add() = job;
  edit.PutCluster(cluster);
  return ReplyWithJob(job);
}

wire::Reply DeleteSchedule(std::string_view name, CatalogEdit& edit) {
  wire::Cluster cluster = edit.cluster();
  const auto found = ScheduleNamed(name, *cluster.mutable_jobs());
  if (found == cluster.mutable_jobs()->end()) return ReplyOf(wire::NO_SUCH_TABLE);
  wire::Reply reply = ReplyWithJob(*found);
  cluster.mutable_jobs()->erase(found);
  edit.PutCluster(cluster);
  return reply;
}

wire::Reply TakeJob(const wire::JobChange::Take& take, CatalogEdit& edit) {
  wire::Cluster cluster = edit.cluster();
  const auto job = std::ranges::find(*cluster.mutable_jobs(), take.job(), &wire::Job::id);
  if (job == cluster.mutable_jobs()->end() || job->state() != wire::Job::ACTIVE ||
      job->lease() != 0) {
    return ReplyOf(wire::IN_USE, "the job is not free");
  }
  job->set_lease(edit.version());
  job->set_worker(take.worker());
  edit.PutCluster(cluster);
  return ReplyWithJob(*job);
}

// Shows an import's table, or else deletes it, in the edit that ends the import. So no crash can
// leave a hidden table behind, nor show one that a worker without the lease calls whole.
wire::Reply SettleImportedTable(const wire::Job& job, bool whole, const cluster::Catalog& known,
                                WallTime now, CatalogEdit& edit) {
  const std::optional<wire::Table> table = edit.FindTable(job.table());
  if (!table || table->id() != job.table_id() || !cluster::IsBeingLoaded(*table)) {
    return ReplyOf(wire::NO_SUCH_TABLE,
                   fmt::format("The table {} was deleted or taken over", job.table()));
  }
  wire::CatalogChange change;
  if (whole) {
    change.mutable_alter_table()->set_table(job.table());
    change.mutable_alter_table()->set_loading_table(job.table_id());
    change.mutable_alter_table()->set_finish_loading(true);
  } else {
    change.set_delete_table(job.table());
  }
  wire::Reply reply = EvaluateChange(change, known, now, HistoryTime(), edit);
  if (wire::Table asked; whole && reply.outcome() == wire::OK) {
    CHECK(asked.ParseFromString(job.import_table().table()), "the table was made from it");
    PutWithRatesOf(asked, reply.table(), edit);
  }
  edit.NextVersion();
  return reply;
}

void EndTableJob(wire::Job& job, bool done, const cluster::Catalog& known, WallTime now,
                 CatalogEdit& edit) {
  if (job.has_import_table()) {
    const wire::Reply reply = SettleImportedTable(job, done, known, now, edit);
    if (done && reply.outcome() != wire::OK) {
      job.mutable_failure()->set_code("TableNotFound");
      job.mutable_failure()->set_message(reply.message());
      job.mutable_failure()->set_unix_millis(UnixMillis(now));
    }
  }
  job.set_state(done && !job.has_failure() ? wire::Job::COMPLETED : wire::Job::FAILED);
  job.set_ended_unix_millis(UnixMillis(now));
  job.mutable_progress()->clear_files();
  job.mutable_progress()->clear_last_key();
  job.mutable_progress()->clear_first_bad_item();
}

void WaitUntil(WallTime due, wire::Job& job) {
  job.set_state(wire::Job::WAITING);
  job.set_due_unix_millis(UnixMillis(due));
}

void NoteBackup(wire::Job& job) {
  job.set_last_backup(job.progress().backup());
  job.set_last_backup_unix_millis(job.progress().backup_unix_micros() / 1000);
  job.clear_progress();
  // From the start of this turn, so that the time that backups take does not add up.
  WaitUntil(FromUnixMillis(job.turn_unix_millis()) +
                std::chrono::seconds(job.schedule().interval_seconds()),
            job);
}

Duration PauseAfterFailure(const wire::Job& job) {
  const Duration pause =
      std::min<Duration>(1s * (1 << std::min(job.failures() - 1, 10U)), kLongestJobPause);
  if (!job.has_schedule()) return pause;
  return std::min<Duration>(pause, std::chrono::seconds(job.schedule().interval_seconds()));
}

void EndAttempt(const JobReport& report, wire::Job& job, const cluster::Catalog& known,
                WallTime now, CatalogEdit& edit) {
  job.clear_lease();
  if (report.outcome() == JobReport::RELEASED) return;
  const bool done = report.outcome() == JobReport::DONE;
  job.set_failures(done ? 0 : job.failures() + 1);
  job.clear_failure();
  if (report.has_failure()) {
    *job.mutable_failure() = report.failure();
    job.mutable_failure()->set_unix_millis(UnixMillis(now));
  }
  const bool again = report.outcome() == JobReport::INTERRUPTED && job.failures() < kMaxJobAttempts;
  if (job.has_schedule() && done) {
    NoteBackup(job);
  } else if (job.has_schedule() || again) {
    WaitUntil(now + PauseAfterFailure(job), job);
  } else {
    EndTableJob(job, done, known, now, edit);
  }
}

wire::Reply TakeReport(const JobReport& report, const cluster::Catalog& known, WallTime now,
                       CatalogEdit& edit) {
  wire::Cluster cluster = edit.cluster();
  const auto job = std::ranges::find(*cluster.mutable_jobs(), report.job(), &wire::Job::id);
  if (job == cluster.mutable_jobs()->end() || job->state() != wire::Job::ACTIVE ||
      job->lease() != report.lease()) {
    return ReplyOf(wire::IN_USE, "this worker has lost its lease");
  }
  if (report.ByteSizeLong() > kMaxProgressBytes) {
    return ReplyOf(wire::INVALID, "the worker's report is too large");
  }
  if (report.has_progress() &&
      report.progress().SerializeAsString() != job->progress().SerializeAsString()) {
    *job->mutable_progress() = report.progress();
    job->clear_failures();
  }
  if (report.outcome() != JobReport::GOING_ON) EndAttempt(report, *job, known, now, edit);
  edit.PutCluster(cluster);
  return {};
}

}  // namespace

wire::Reply EvaluateJobChange(const wire::JobChange& change, const cluster::Catalog& known,
                              WallTime now, HistoryTime history_time, CatalogEdit& edit) {
  switch (change.kind_case()) {
    case wire::JobChange::kStart:
      return change.start().has_schedule()
                 ? PutSchedule(change.start(), now, edit)
                 : StartTableJob(change.start(), known, now, history_time, edit);
    case wire::JobChange::kDeleteSchedule:
      return DeleteSchedule(change.delete_schedule(), edit);
    case wire::JobChange::kTake:
      return TakeJob(change.take(), edit);
    case wire::JobChange::kReport:
      return TakeReport(change.report(), known, now, edit);
    case wire::JobChange::KIND_NOT_SET:
      break;
  }
  return ReplyOf(wire::INVALID, "the change to a job is empty");
}

}  // namespace roundel::node
