// The replicated rows that belong to a group: what a snapshot carries and replaces.
//
// Most rows name their partition. But a split must not copy those that may be millions: items,
// retry records, request tokens and the sizes of item collections. Their keys are a *shared prefix*
// and then a token, and each belongs to the partition that holds its token. Where such a prefix
// names a partition, that is the origin, which all its descendants have in common.
#pragma once

#include <string_view>
#include <vector>

#include "base/id.h"
#include "node/store/store.h"
#include "roundel/wire/catalog.pb.h"

namespace roundel::node {

// Empty if the key has none.
std::string_view SharedPrefixOf(std::string_view key);
// The group's part of the rows under a shared prefix.
store::Range SliceOf(const wire::Partition& group, std::string_view shared_prefix);

// Ranges, in key order, that hold all the group's rows in `store`. They hold no other's, nor any
// that another may write later.
std::vector<store::Range> OwnedRanges(const store::Reader& store, const wire::Partition& group);

// Adds what deletes all those rows.
void DeleteOwnedRows(const store::Reader& store, const wire::Partition& group, store::Batch& batch);

bool Owns(const wire::Partition& group, std::string_view key);

inline bool HoldsToken(const wire::Partition& group, Token token) {
  return group.first_token() <= token.value && token.value <= group.last_token();
}

// Each `prefix` and number with which a key in the store begins, for one seek apiece.
std::vector<std::string> NumberedPrefixes(const store::Reader& store, const std::string& prefix);

}  // namespace roundel::node
