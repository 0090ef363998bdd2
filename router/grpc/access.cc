#include "router/grpc/access.h"

namespace roundel::router::rpc {
namespace {

static_assert(static_cast<int>(Role::kReadOnly) == v1::ROLE_READ_ONLY &&
              static_cast<int>(Role::kAdmin) == v1::ROLE_ADMIN);

void FillWithoutSecret(const wire::AccessKey& key, v1::AccessKey& out) {
  out.set_id(key.id());
  out.set_role(static_cast<v1::Role>(key.role()));
  out.set_prefix(key.prefix());
  out.set_name(key.name());
  out.set_created_unix_millis(key.created_unix_millis());
  out.set_revoked_unix_millis(key.revoked_unix_millis());
}

}  // namespace

absl::StatusOr<CreateKeyRequest> Take(v1::CreateKeyRequest& in) {
  CreateKeyRequest request{
      .prefix = in.prefix(), .name = in.name(), .credentials = {in.id(), in.secret()}};
  if (in.role() >= v1::ROLE_READ_ONLY && in.role() <= v1::ROLE_ADMIN) {
    request.role = static_cast<Role>(in.role());
  }
  return request;
}

absl::StatusOr<ListKeysRequest> Take(v1::ListKeysRequest& /*in*/) { return ListKeysRequest{}; }

absl::StatusOr<RevokeKeyRequest> Take(v1::RevokeKeyRequest& in) {
  return RevokeKeyRequest{in.id()};
}

void Fill(const KeyPtr& key, v1::CreateKeyResponse& out) {
  FillWithoutSecret(*key, *out.mutable_key());
  out.set_secret(key->secret());
}

void Fill(const std::vector<KeyPtr>& keys, v1::ListKeysResponse& out) {
  for (const KeyPtr& key : keys) FillWithoutSecret(*key, *out.add_keys());
}

void Fill(const KeyPtr& key, v1::RevokeKeyResponse& out) {
  FillWithoutSecret(*key, *out.mutable_key());
}

}  // namespace roundel::router::rpc
