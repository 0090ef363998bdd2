// Changes to the access keys. Once there are any, one of them is a valid admin over all tables, so
// the cluster never falls open again and nobody is locked out of it.
#pragma once

#include <string_view>

#include "base/time.h"
#include "node/catalog/records.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// At the limit, a new key takes the place of the one that was revoked or expired first.
inline constexpr int kMaxAccessKeys = 1000;
// Of all keys together, since every change to the cluster sends them again.
inline constexpr size_t kMaxKeyPolicyBytes = 1 << 20;

// Both succeed, and change nothing, if they have been done before.
wire::Reply EvaluateAddKey(wire::AccessKey key, WallTime now, CatalogEdit& edit);
wire::Reply EvaluateRevokeKey(std::string_view id, WallTime now, CatalogEdit& edit);

// Adds what a router has reported to what is known. Says whether that has changed.
bool MergeKeyUses(const wire::KeyUses& reported, const wire::Cluster& cluster, WallTime now,
                  wire::KeyUses& known);

}  // namespace roundel::node
