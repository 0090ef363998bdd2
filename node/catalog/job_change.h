// What starting, taking and reporting on a job do to the catalog. docs/schedules.md has the design.
#pragma once

#include "base/time.h"
#include "cluster/catalog.h"
#include "node/catalog/records.h"
#include "node/catalog/recovery_change.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

inline constexpr int kMaxSchedules = 20;
// Exports and imports that have not ended.
inline constexpr int kMaxRunningJobs = 50;
// Jobs are part of the cluster's row, which every process gets whole when any of it changes. Those
// that have ended make room for new ones.
inline constexpr int kMaxJobs = 100;
inline constexpr size_t kMaxBytesOfJobs = 512 << 10;
inline constexpr size_t kMaxProgressBytes = 16 << 10;
// An export or an import fails once so many attempts in a row have made no progress.
inline constexpr uint32_t kMaxJobAttempts = 10;

// As EvaluateChange. A refused Take or Report is IN_USE.
wire::Reply EvaluateJobChange(const wire::JobChange& change, const cluster::Catalog& known,
                              WallTime now, HistoryTime history_time, CatalogEdit& edit);

}  // namespace roundel::node
