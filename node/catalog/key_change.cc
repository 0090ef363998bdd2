#include "node/catalog/key_change.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "cluster/access_key.h"
#include "node/replica/call.h"

namespace roundel::node {
namespace {

using AccessKeys = google::protobuf::RepeatedPtrField<wire::AccessKey>;

bool IsRevoked(const wire::AccessKey& key) { return key.revoked_unix_millis() != 0; }

bool ManagesKeys(const wire::AccessKey& key, WallTime now) {
  return cluster::IsValidAt(key, now) && key.role() == wire::AccessKey::ADMIN &&
         key.prefix().empty();
}

// Never zero, which would say that a key is not revoked.
int64_t KeyTime(WallTime now) { return std::max<int64_t>(UnixMillis(now), 1); }

AccessKeys::iterator KeyWithId(AccessKeys& keys, std::string_view id) {
  return std::ranges::find(keys, id, &wire::AccessKey::id);
}

wire::Reply AddAgain(const wire::AccessKey& listed, const wire::AccessKey& key) {
  if (IsRevoked(listed)) {
    return ReplyOf(wire::IN_USE, fmt::format("The key {} has been revoked", key.id()));
  }
  if (listed.secret() != key.secret() || listed.role() != key.role() ||
      listed.prefix() != key.prefix() || listed.policy() != key.policy() ||
      (listed.expires_unix_millis() == 0) != (key.expires_unix_millis() == 0)) {
    return ReplyOf(
        wire::IN_USE,
        fmt::format("The key {} exists with another secret, role, prefix, policy or expiry",
                    key.id()));
  }
  return {};
}

// The one that was revoked, or expired, first.
bool ForgetOneInvalid(AccessKeys& keys, WallTime now) {
  const auto first = std::ranges::min_element(keys, {}, [now](const wire::AccessKey& key) {
    return std::pair(cluster::IsValidAt(key, now),
                     IsRevoked(key) ? key.revoked_unix_millis() : key.expires_unix_millis());
  });
  if (cluster::IsValidAt(*first, now)) return false;
  keys.erase(first);
  return true;
}

}  // namespace

wire::Reply EvaluateAddKey(wire::AccessKey key, WallTime now, CatalogEdit& edit) {
  wire::Cluster cluster = edit.cluster();
  AccessKeys& keys = *cluster.mutable_keys();
  if (const auto listed = KeyWithId(keys, key.id()); listed != keys.end()) {
    return AddAgain(*listed, key);
  }
  if (keys.empty() && !ManagesKeys(key, now)) {
    return ReplyOf(wire::INVALID,
                   "The first key must be an admin without a prefix, or none could make another");
  }
  size_t policy_bytes = key.policy().size();
  for (wire::AccessKey& listed : keys) {
    if (!cluster::IsValidAt(listed, now)) listed.clear_policy();
    policy_bytes += listed.policy().size();
  }
  if (policy_bytes > kMaxKeyPolicyBytes) {
    return ReplyOf(wire::LIMIT_EXCEEDED,
                   fmt::format("The policies of all keys may take {} bytes; revoke those that are "
                               "no longer used",
                               kMaxKeyPolicyBytes));
  }
  if (keys.size() >= kMaxAccessKeys && !ForgetOneInvalid(keys, now)) {
    return ReplyOf(wire::LIMIT_EXCEEDED,
                   fmt::format("A cluster holds at most {} valid keys", kMaxAccessKeys));
  }
  key.set_created_unix_millis(KeyTime(now));
  keys.Add(std::move(key));
  std::sort(keys.pointer_begin(), keys.pointer_end(),
            [](const auto* a, const auto* b) { return a->id() < b->id(); });
  edit.PutCluster(cluster);
  return {};
}

wire::Reply EvaluateRevokeKey(std::string_view id, WallTime now, CatalogEdit& edit) {
  wire::Cluster cluster = edit.cluster();
  AccessKeys& keys = *cluster.mutable_keys();
  const auto key = KeyWithId(keys, id);
  // The id is not repeated, in case a secret was given in its place.
  if (key == keys.end()) return ReplyOf(wire::INVALID, "No key has this id");
  if (IsRevoked(*key)) return {};
  const bool managed = ManagesKeys(*key, now);
  key->set_revoked_unix_millis(KeyTime(now));
  key->clear_secret();
  key->clear_policy();
  if (managed &&
      std::ranges::none_of(keys, [now](const auto& each) { return ManagesKeys(each, now); })) {
    return ReplyOf(wire::IN_USE,
                   "This is the last admin key without a prefix; create another one first");
  }
  edit.PutCluster(cluster);
  return {};
}

bool MergeKeyUses(const wire::KeyUses& reported, const wire::Cluster& cluster, WallTime now,
                  wire::KeyUses& known) {
  auto& times = *known.mutable_unix_millis();
  bool changed = false;
  for (const auto& [id, claimed] : reported.unix_millis()) {
    const int64_t time = std::min(claimed, KeyTime(now));
    if (time > times[id]) changed = true;
    times[id] = std::max(times[id], time);
  }
  // Not sooner, since `cluster` may lack a new key.
  if (std::cmp_less_equal(times.size(), 2 * kMaxAccessKeys)) return changed;
  wire::KeyUses listed;
  for (const wire::AccessKey& key : cluster.keys()) {
    if (times.contains(key.id())) (*listed.mutable_unix_millis())[key.id()] = times[key.id()];
  }
  known = std::move(listed);
  return true;
}

}  // namespace roundel::node
