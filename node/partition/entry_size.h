// How large a log entry one write to an item can make.
#pragma once

#include <absl/status/status.h>

#include "cluster/catalog.h"
#include "node/partition/effect.h"

namespace roundel::node {

// Whatever puts many writes in an entry adds no more once it has this much.
inline constexpr size_t kFullEntryBytes = 1 << 20;

// Fails if some node of the cluster might not take the entry with this effect and this reply's
// retry record. At the highest level every write fits.
absl::Status CheckEntrySize(const Effect& effect, const wire::Reply& reply,
                            const cluster::Catalog& catalog);

}  // namespace roundel::node
