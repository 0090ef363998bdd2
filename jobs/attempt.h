// What one attempt at a job works with, and the three kinds of work. docs/schedules.md has the
// design.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <string_view>

#include "cluster/job_worker.h"
#include "encryption/key.h"
#include "transfer/remote.h"
#include "transfer/storage.h"

namespace roundel::jobs {

struct Attempt {
  const wire::Job& job() const { return lease.job(); }
  // Fails once the work is to stop. Any thread may ask.
  absl::Status KeepGoing() const { return lease.Check(std::chrono::steady_clock::now()); }
  // The objects under a folder of the job's bucket.
  absl::StatusOr<std::unique_ptr<transfer::Storage>> OpenBucket(const std::string& folder) const;

  cluster::Lease& lease;
  // The worker's own router. Its calls fail once the work is to stop.
  transfer::Remote remote;
  encryption::KeySource keys;
};

// What went wrong in work that stands all the same, if anything did.
using Flaw = std::optional<wire::Job::Failure>;

// The text may be anybody's. It is made short, and fit to be stored and shown.
wire::Job::Failure FailureOf(std::string code, std::string_view text);

// Each goes on from the job's progress, and saves its own in the lease.
absl::StatusOr<Flaw> ExportTable(const Attempt& attempt);
absl::StatusOr<Flaw> ImportTable(const Attempt& attempt);
absl::StatusOr<Flaw> TakeScheduledBackup(const Attempt& attempt);

}  // namespace roundel::jobs
