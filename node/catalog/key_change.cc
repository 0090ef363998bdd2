#include "node/catalog/key_change.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "node/replica/call.h"

namespace roundel::node {
namespace {

using AccessKeys = google::protobuf::RepeatedPtrField<wire::AccessKey>;

bool IsRevoked(const wire::AccessKey& key) { return key.revoked_unix_millis() != 0; }

bool ManagesKeys(const wire::AccessKey& key) {
  return !IsRevoked(key) && key.role() == wire::AccessKey::ADMIN && key.prefix().empty();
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
      listed.prefix() != key.prefix()) {
    return ReplyOf(wire::IN_USE,
                   fmt::format("The key {} exists with another secret, role or prefix", key.id()));
  }
  return {};
}

bool ForgetOneRevoked(AccessKeys& keys) {
  const auto first = std::ranges::min_element(keys, [](const auto& a, const auto& b) {
    return std::pair(!IsRevoked(a), a.revoked_unix_millis()) <
           std::pair(!IsRevoked(b), b.revoked_unix_millis());
  });
  if (!IsRevoked(*first)) return false;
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
  if (keys.empty() && !ManagesKeys(key)) {
    return ReplyOf(wire::INVALID,
                   "The first key must be an admin without a prefix, or none could make another");
  }
  if (keys.size() >= kMaxAccessKeys && !ForgetOneRevoked(keys)) {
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
  key->set_revoked_unix_millis(KeyTime(now));
  key->clear_secret();
  if (std::ranges::none_of(keys, ManagesKeys)) {
    return ReplyOf(wire::IN_USE,
                   "This is the last admin key without a prefix; create another one first");
  }
  edit.PutCluster(cluster);
  return {};
}

}  // namespace roundel::node
