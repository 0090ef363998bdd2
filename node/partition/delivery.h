#pragma once

#include <optional>

#include "node/partition/edit.h"
#include "node/partition/gate.h"

namespace roundel::node {

// Adds a Deliver's changes to `edit`, with the highest sequence taken from their source. Those at
// or below the one stored are dropped, so a late put cannot revive a deleted entry. Gives a refusal
// if the delivery cannot be taken now.
std::optional<wire::Reply> TakeDelivery(const wire::Request& request, PartitionId partition,
                                        Gate& gate, Leadership& leadership, Edit& edit);

}  // namespace roundel::node
