// Opens a node's data folder, and repairs it if it is damaged or an old copy.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <vector>

#include "net/tls.h"
#include "node/store/rocks_store.h"

namespace roundel::server {

// Of a damaged folder it keeps the replicas that read whole. DataLoss if even that is impossible.
absl::StatusOr<std::unique_ptr<store::RocksStore>> OpenOrSalvage(
    const std::string& folder, const store::RocksOptions& options);

// Empties a closed folder that is unfit for the reason `why`, so that its node joins as a new one.
// It does so only if the other nodes serve every partition without it, and keeps the data aside.
absl::Status ReplaceFolder(const std::string& folder, const absl::Status& why,
                           std::vector<std::string> seeds, const net::Tls& tls);

}  // namespace roundel::server
