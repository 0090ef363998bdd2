// The operations on backup schedules. A schedule is a job that never ends.
#include <algorithm>
#include <utility>

#include "base/status.h"
#include "item/messages.h"
#include "router/errors.h"
#include "router/ops/catalog_change.h"
#include "router/ops/jobs/jobs.h"
#include "router/ops/operations.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

constexpr int64_t kLongestIntervalSeconds = 30 * 24h / 1s;
constexpr int64_t kLongestRetentionSeconds = 3650 * 24h / 1s;
// Each turn reads the manifest of every backup that is kept.
constexpr int64_t kMaxBackupsKept = 10'000;
constexpr int kMaxScheduledTables = 100;

absl::Status ValidateSchedule(const v1::BackupSchedule& schedule) {
  const int64_t interval = schedule.interval_seconds();
  const int64_t retention = schedule.retention_seconds();
  Constraints constraints;
  constraints.CheckTableName("name", schedule.name());
  constraints.CheckRange("interval_seconds", interval, 1, kLongestIntervalSeconds);
  constraints.CheckRange("retention_seconds", retention, 1, kLongestRetentionSeconds);
  RETURN_IF_ERROR(constraints.status());
  if (retention < interval || retention > kMaxBackupsKept * interval) {
    return Invalid("A schedule's retention is from 1 to {} times its interval", kMaxBackupsKept);
  }
  if (schedule.table_names_size() > kMaxScheduledTables) {
    return Invalid("A schedule names at most {} tables. One that names none covers them all",
                   kMaxScheduledTables);
  }
  for (const std::string& name : schedule.table_names()) {
    RETURN_IF_ERROR(ValidateTableName(name));
    if (std::ranges::count(schedule.table_names(), name) > 1) {
      return Invalid("The table {} is named twice", name);
    }
  }
  return absl::OkStatus();
}

v1::BackupScheduleDescription DescriptionOfSchedule(const wire::Job& job) {
  v1::BackupScheduleDescription out;
  v1::BackupSchedule& schedule = *out.mutable_schedule();
  schedule.set_name(job.name());
  schedule.set_s3_bucket(job.bucket());
  schedule.set_s3_prefix(job.prefix());
  schedule.set_interval_seconds(job.schedule().interval_seconds());
  schedule.set_retention_seconds(job.schedule().retention_seconds());
  *schedule.mutable_table_names() = job.schedule().tables();
  out.set_created_unix_millis(job.created_unix_millis());
  out.set_last_backup(job.last_backup());
  out.set_last_backup_unix_millis(job.last_backup_unix_millis());
  out.set_next_unix_millis(job.due_unix_millis());
  if (job.lease() != 0) out.set_worker(job.worker());
  if (job.has_failure()) *out.mutable_failure() = FailureOf(job);
  return out;
}

}  // namespace

Answer<v1::PutBackupScheduleResponse> Run(Context context, v1::PutBackupScheduleRequest request) {
  const v1::BackupSchedule& schedule = request.schedule();
  CO_RETURN_IF_ERROR(ValidateSchedule(schedule));
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  for (const std::string& name : schedule.table_names()) {
    if (catalog->FindTable(name) == nullptr) co_return TableNotFound(name);
  }

  wire::Job job;
  job.set_name(schedule.name());
  job.set_bucket(schedule.s3_bucket());
  // One spelling, so that two schedules cannot share a folder.
  std::string_view prefix = schedule.s3_prefix();
  if (prefix.ends_with('/') && !prefix.ends_with("//")) prefix.remove_suffix(1);
  job.set_prefix(std::string(prefix));
  job.mutable_schedule()->set_interval_seconds(schedule.interval_seconds());
  job.mutable_schedule()->set_retention_seconds(schedule.retention_seconds());
  *job.mutable_schedule()->mutable_tables() = schedule.table_names();
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await StartJob(context, std::move(job), request.request_id()));
  CO_RETURN_IF_ERROR(StatusOf(reply, reply.table()));
  v1::PutBackupScheduleResponse response;
  *response.mutable_description() = DescriptionOfSchedule(reply.job());
  co_return response;
}

Answer<v1::ListBackupSchedulesResponse> Run(Context context,
                                            v1::ListBackupSchedulesRequest /*request*/) {
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  v1::ListBackupSchedulesResponse response;
  auto& schedules = *response.mutable_schedules();
  for (const wire::Job& job : catalog->cluster().jobs()) {
    if (job.has_schedule()) *schedules.Add() = DescriptionOfSchedule(job);
  }
  std::sort(schedules.pointer_begin(), schedules.pointer_end(), [](const auto* a, const auto* b) {
    return a->schedule().name() < b->schedule().name();
  });
  co_return response;
}

Answer<v1::DeleteBackupScheduleResponse> Run(Context context,
                                             v1::DeleteBackupScheduleRequest request) {
  const absl::Status absent = absl::NotFoundError(
      fmt::format("There is no backup schedule named {}", item::Excerpt(request.name())));
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  if (catalog->level() < cluster::kFeatureLevel) co_return absent;
  wire::CatalogChange change;
  change.mutable_job_change()->set_delete_schedule(request.name());
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await ChangeCatalog(context, std::move(change), request.request_id()));
  if (reply.outcome() == wire::NO_SUCH_TABLE) co_return absent;
  CO_RETURN_IF_ERROR(StatusOf(reply, reply.table()));
  v1::DeleteBackupScheduleResponse response;
  *response.mutable_description() = DescriptionOfSchedule(reply.job());
  co_return response;
}

}  // namespace roundel::router
