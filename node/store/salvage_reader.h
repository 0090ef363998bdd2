// Private to this folder.
#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include "node/store/damaged_reader.h"
#include "node/store/folder.h"
#include "node/store/rocks_store.h"

namespace roundel::store {

// Opens the folder's data without changing it. Fails with DataLoss if a write may be missing.
absl::StatusOr<std::unique_ptr<DamagedReader>> OpenForSalvage(const DataFolder& folder,
                                                              const RocksOptions& options);

}  // namespace roundel::store
