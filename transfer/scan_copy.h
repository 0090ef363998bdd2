#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>

#include "base/progress.h"
#include "transfer/copy_state.h"
#include "transfer/source_table.h"
#include "transfer/target_table.h"

namespace roundel::transfer {

// Copies what is left of the checkpoint's segments, `parallel` at a time. It reports the items that
// the target refuses and returns how many there were, or fails if they reach `max_errors`. The
// checkpoint never passes such an item, so the next run tries it again.
absl::StatusOr<uint64_t> CopySegments(const SourceOptions& source, TargetTable& target,
                                      Checkpoint& checkpoint, size_t parallel, uint64_t max_errors,
                                      Progress& progress);

}  // namespace roundel::transfer
