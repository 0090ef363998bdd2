#include "jobs/run.h"

#include <cstdlib>
#include <string>
#include <utility>

#include "base/log.h"
#include "base/status.h"
#include "jobs/attempt.h"
#include "transfer/aws_credentials.h"

namespace roundel::jobs {
namespace {

using Report = cluster::Lease::Report;

// Long enough for a partition to replace its leader and for a busy router to find room.
constexpr Duration kCallPatience = 30s;

struct Verdict {
  Report::Outcome outcome;
  const char* code;
};

Verdict VerdictOn(const absl::Status& error) {
  if (MessageOf(error).find(": NoSuchBucket:") != std::string_view::npos) {
    return {Report::FAILED, "S3NoSuchBucket"};
  }
  // The cluster denies a worker nothing.
  if (absl::IsPermissionDenied(error)) return {Report::FAILED, "S3AccessDenied"};
  if (absl::IsNotFound(error)) return {Report::FAILED, "NotFound"};
  if (absl::IsInvalidArgument(error) || absl::IsFailedPrecondition(error) ||
      absl::IsUnimplemented(error)) {
    return {Report::FAILED, "Refused"};
  }
  return {Report::INTERRUPTED, "Unavailable"};
}

absl::StatusOr<Flaw> Work(const Attempt& attempt) {
  if (attempt.job().has_export_table()) return ExportTable(attempt);
  if (attempt.job().has_import_table()) return ImportTable(attempt);
  if (attempt.job().has_schedule()) return TakeScheduledBackup(attempt);
  return absl::UnavailableError("this router's release does not support the job");
}

}  // namespace

bool HasKeyForS3() {
  const char* variable = std::getenv("AWS_ACCESS_KEY_ID");
  if (variable != nullptr && *variable != '\0') return true;
  const absl::StatusOr<transfer::AwsProfile> profile = transfer::AwsProfile::Read();
  if (!profile.ok()) LogWarning("taking no jobs: {}", MessageOf(profile.status()));
  return profile.ok() && !(profile->Setting("aws_access_key_id").empty() &&
                           profile->Setting("credential_process").empty());
}

void Run(cluster::Lease& lease, const encryption::KeySource& keys, client::Transport transport) {
  const Attempt attempt{lease, {.timeout = kCallPatience, .transport = std::move(transport)}, keys};
  const std::string& name = lease.job().name();
  absl::StatusOr<Flaw> result = Work(attempt);
  if (result.ok()) {
    if (*result) LogWarning("job {}: {}", name, (*result)->message());
    lease.End(Report::DONE, *std::move(result));
    return;
  }
  const Verdict verdict = VerdictOn(result.status());
  if (attempt.KeepGoing().ok()) LogWarning("job {}: {}", name, MessageOf(result.status()));
  lease.End(verdict.outcome, FailureOf(verdict.code, MessageOf(result.status())));
}

}  // namespace roundel::jobs
