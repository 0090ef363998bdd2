#pragma once

#include "base/time.h"
#include "roundel/wire/access.pb.h"

namespace roundel::cluster {

inline bool IsValidAt(const wire::AccessKey& key, WallTime now) {
  return key.revoked_unix_millis() == 0 &&
         (key.expires_unix_millis() == 0 || UnixMillis(now) < key.expires_unix_millis());
}

}  // namespace roundel::cluster
