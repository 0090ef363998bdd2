// What the catalog's leader and the workers both know of jobs. docs/schedules.md has the design.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/time.h"
#include "roundel/wire/catalog.pb.h"

namespace roundel::cluster {

// A lease that has not been renewed for this long is over. No result depends on the two sides'
// agreeing when: the catalog takes a report only under the job's present lease.
inline constexpr Duration kLeaseTime = 6s;

// Between the table's name and the number, in a job's name.
inline constexpr std::string_view kExportInfix = "/export/";
inline constexpr std::string_view kImportInfix = "/import/";

inline bool HasEnded(const wire::Job& job) {
  return job.state() == wire::Job::COMPLETED || job.state() == wire::Job::FAILED;
}

// Null if the cluster does not list it.
inline const wire::Job* FindJob(const wire::Cluster& cluster, uint64_t id) {
  const auto found = std::ranges::find(cluster.jobs(), id, &wire::Job::id);
  return found == cluster.jobs().end() ? nullptr : &*found;
}

// Whether this copy of the cluster shows the lease to be over. One from before the lease does not.
inline bool HasLost(const wire::Cluster& cluster, uint64_t id, uint64_t lease) {
  const wire::Job* job = FindJob(cluster, id);
  return cluster.version() >= lease && (job == nullptr || job->lease() != lease);
}

// The key, in its bucket, of the folder that an export writes. It ends in '/'.
inline std::string FolderOfExport(const wire::Job& job) {
  const std::string& prefix = job.prefix();
  return prefix + (prefix.empty() || prefix.ends_with('/') ? "" : "/") + "AWSDynamoDB/" +
         job.name().substr(job.name().rfind('/') + 1) + "/";
}

}  // namespace roundel::cluster
