#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "base/id.h"
#include "node/store/damaged_reader.h"

namespace roundel::node {

// Copies into the empty store `to` the node's identity and each replica that reads whole, and
// yields the groups of the others. Those are noted as lost, so that the node has them rebuilt under
// new ids.
//
// A damaged node is not simply emptied, because another may have a bad block too: between them they
// then still hold a majority of every group whose rows only one of them has lost.
//
// It fails with DataLoss if the identity is unreadable, or a lost replica's group has no majority
// without it.
absl::StatusOr<std::vector<PartitionId>> Salvage(const store::DamagedReader& from,
                                                 store::Store& to);

}  // namespace roundel::node
