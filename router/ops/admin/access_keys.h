// The operations on access keys. The fields mean what their namesakes in proto/roundel/v1 do.
// They declare no Authorize, and so need an admin over all tables.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "router/keyring.h"
#include "router/ops/operations.h"

namespace roundel::router {

// From the system's source of randomness, since a loop's can be predicted.
Credentials DrawCredentials();

struct CreateKeyRequest {
  using Response = KeyPtr;

  std::optional<Role> role;
  std::string prefix;
  std::string name;
  Credentials credentials;
};

struct ListKeysRequest {
  using Response = std::vector<KeyPtr>;
};

struct RevokeKeyRequest {
  using Response = KeyPtr;

  std::string id;
};

Answer<KeyPtr> Run(Context context, CreateKeyRequest request);
Answer<std::vector<KeyPtr>> Run(Context context, ListKeysRequest request);
Answer<KeyPtr> Run(Context context, RevokeKeyRequest request);

}  // namespace roundel::router
