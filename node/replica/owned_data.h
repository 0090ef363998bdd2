// The replicated rows that belong to a group: what a snapshot carries and replaces.
#pragma once

#include <string_view>
#include <vector>

#include "node/store/store.h"
#include "roundel/wire/catalog.pb.h"

namespace roundel::node {

// Ranges, in key order, that hold all the group's rows in `store` and no other's.
std::vector<store::Range> OwnedRanges(const store::Reader& store, const wire::Partition& group);

bool Owns(const wire::Partition& group, std::string_view key);

}  // namespace roundel::node
