// One turn of a backup schedule. An unfinished backup is resumed from what the bucket holds.
#include <absl/strings/str_join.h>

#include <algorithm>
#include <string>
#include <vector>

#include "backup/plan.h"
#include "backup/take.h"
#include "base/status.h"
#include "cluster/recovery.h"
#include "jobs/attempt.h"

namespace roundel::jobs {
namespace {

using transfer::Explain;

// A weekend's outage of the bucket then costs no full backup.
constexpr Duration kLeastScheduledPeriod = 3 * 24h;

// Turns the table's recovery on if it is off. Fails with NotFound unless the table serves.
absl::Status Protect(client::Client& client, const std::string& name, Duration interval) {
  v1::DescribeTableRequest describe;
  describe.set_table_name(name);
  ASSIGN_OR_RETURN(const v1::DescribeTableResponse found, client.DescribeTable(describe));
  if (found.table().status() != v1::TABLE_STATUS_ACTIVE) return absl::NotFoundError(name);
  if (found.table().recovery_period_seconds() != 0) return absl::OkStatus();
  v1::UpdateContinuousBackupsRequest update;
  update.set_table_name(name);
  update.set_recovery_period_seconds(
      std::clamp<Duration>(3 * interval, kLeastScheduledPeriod, cluster::kLongestRecoveryPeriod) /
      1s);
  return client.UpdateContinuousBackups(update).status();
}

}  // namespace

absl::StatusOr<Flaw> TakeScheduledBackup(const Attempt& attempt) {
  const wire::Job::Schedule& schedule = attempt.job().schedule();
  const Duration interval = std::chrono::seconds(schedule.interval_seconds());
  const Duration retention = std::chrono::seconds(schedule.retention_seconds());
  client::Client client = attempt.remote.Connect();
  ASSIGN_OR_RETURN(const auto destination, attempt.OpenBucket(attempt.job().prefix()));

  backup::BackupOptions options{.incremental = true,
                                .resume = true,
                                .keep_going = [&attempt] { return attempt.KeepGoing(); },
                                .quiet = true};
  ASSIGN_OR_RETURN(options.key, encryption::NewestKey(attempt.keys));
  // Retention deletes whole chains, so this keeps at most half as much again as was asked for.
  options.longest_chain =
      std::min({options.longest_chain, retention / 2, backup::kMostBackupsInChain * interval});
  std::vector<std::string> wanted(schedule.tables().begin(), schedule.tables().end());
  if (wanted.empty()) {
    ASSIGN_OR_RETURN(wanted, backup::AllTableNames(client));
  }
  // One table that has gone must not cost the others their backup.
  std::vector<std::string> missing;
  for (const std::string& name : wanted) {
    const absl::Status status = Protect(client, name, interval);
    if (!absl::IsNotFound(status)) RETURN_IF_ERROR(Explain(status));
    (status.ok() ? options.tables : missing).push_back(name);
  }
  if (options.tables.empty()) return absl::NotFoundError("there are no tables to back up");

  backup::BackupSummary taken;
  // One that was resumed may be far older than this turn.
  do {
    ASSIGN_OR_RETURN(taken, backup::TakeBackup(client, *destination, options));
  } while (taken.resumed);
  wire::Job::Progress progress;
  progress.set_backup(taken.name);
  progress.set_backup_unix_micros(taken.time_unix_micros);
  attempt.lease.Save(progress);

  const absl::Status deleted =
      backup::ApplyRetention(*destination, retention, options.keep_going).status();
  if (!deleted.ok() && attempt.KeepGoing().ok()) {
    return Flaw(FailureOf("RetentionFailed", MessageOf(deleted)));
  }
  if (missing.empty() || schedule.tables().empty()) return Flaw();
  return Flaw(FailureOf("TableNotFound",
                        "The backup lacks these tables, which are deleted or being restored: " +
                            absl::StrJoin(missing, ", ")));
}

}  // namespace roundel::jobs
