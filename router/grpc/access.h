// The requests and responses of access.proto. values.h explains Take and Fill.
#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "roundel/v1/access.pb.h"
#include "router/ops/admin/access_keys.h"

namespace roundel::router::rpc {

absl::StatusOr<CreateKeyRequest> Take(v1::CreateKeyRequest& in);
absl::StatusOr<ListKeysRequest> Take(v1::ListKeysRequest& in);
absl::StatusOr<RevokeKeyRequest> Take(v1::RevokeKeyRequest& in);

void Fill(const KeyPtr& key, v1::CreateKeyResponse& out);
void Fill(const std::vector<KeyPtr>& keys, v1::ListKeysResponse& out);
void Fill(const KeyPtr& key, v1::RevokeKeyResponse& out);

}  // namespace roundel::router::rpc
