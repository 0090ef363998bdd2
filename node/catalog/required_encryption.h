// A table that requires encryption and a member that does not encrypt never meet: whichever comes
// second is refused. A folder that has a key cannot be without one again.
#pragma once

#include <absl/status/status.h>

#include "cluster/catalog.h"

namespace roundel::node {

absl::Status CheckCanRequireEncryption(const wire::Cluster& cluster);
absl::Status CheckEncryptsIfRequired(const wire::Member& member, const cluster::Catalog& catalog);

}  // namespace roundel::node
