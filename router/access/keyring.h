#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <string_view>

#include "base/task.h"
#include "cluster/proxy.h"
#include "router/access/caller.h"

namespace roundel::router {

struct Credentials {
  std::string key_id;
  std::string secret;
};

// Reads "Bearer ID:SECRET". Anything else holds no credentials.
Credentials CredentialsIn(std::string_view authorization);

// From the system's source of randomness, since a loop's can be predicted.
Credentials DrawCredentials();

using KeyPtr = std::shared_ptr<const wire::AccessKey>;

// Null if the catalog does not list it. It may be revoked.
KeyPtr FindKey(const cluster::CatalogPtr& catalog, std::string_view id);

struct KeyringOptions {
  // How long keys are trusted without word from a majority of the catalog.
  Duration staleness = 60s;
  // Let nobody in while the cluster has no keys, in place of everybody.
  bool never_open = false;
  // Hold the absence of keys to `staleness` too.
  bool always_confirm = false;
};

// The access keys as one router knows them. The client's watch brings changes, but may be with a
// replica that is itself cut off; so while there are keys, the catalog is also confirmed twice a
// second. It belongs to one loop, and lives until that loop stops.
class Keyring {
 public:
  Keyring(Loop& loop, cluster::Proxy& proxy, KeyringOptions options);

  // Fails with Unauthenticated, or as AwaitCurrent does. `credentials` must outlast the task.
  Task<absl::StatusOr<Caller>> Identify(const Credentials& credentials, Duration patience = 10s);

  // The rest is for a door that checks signatures, and so is not given the secret.

  // Fails with Unavailable if the router has no catalog, or one whose keys are too old to trust.
  Task<absl::Status> AwaitCurrent(Duration patience);
  // Whether that would succeed at once.
  bool current() const;
  // Only after that. Whether requests need no key.
  bool open() const { return !options_.never_open && !has_keys(); }
  bool has_keys() const;
  // Likewise. A key that is not listed may be new, so the catalog is asked. Null unless it is
  // valid.
  Task<KeyPtr> FindValid(std::string_view id);
  // Once the secret has been shown. It counts as a use of the key.
  Caller CallerWith(const wire::AccessKey& key);

 private:
  struct Known {
    std::shared_ptr<const Principal> principal;
    // An id can be given again once its revoked key has been forgotten.
    int64_t created_unix_millis = 0;
    Instant next_report = Instant::min();
  };

  bool confirms() const { return options_.always_confirm || has_keys(); }
  absl::Status MissingKey() const;
  Task<> KeepConfirming();
  Task<bool> Confirm(Duration patience);
  Task<> ReportUses();

  Loop& loop_;
  cluster::Proxy& proxy_;
  KeyringOptions options_;
  // The catalog has every change that was made before this.
  Instant confirmed_ = Instant::min();
  bool confirming_ = false;
  absl::flat_hash_map<std::string, Known> known_;
  wire::KeyUses unreported_;
  bool reporting_ = false;
  TaskScope tasks_;
};

}  // namespace roundel::router
