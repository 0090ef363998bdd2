#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/id.h"
#include "policy/policy.h"

namespace roundel::wire {
class AccessKey;
}  // namespace roundel::wire

namespace roundel::router {

struct Trace;

// The least role that an operation asks of a key. A policy sees it as roundel:Role.
enum class Role : uint8_t {
  // A key with one of these three has those before it too.
  kReadOnly,
  kReadWrite,
  kAdmin,
  // An admin has this too. A key that has only this has none of the above.
  kBackup,
  // For the reads that taking a backup involves.
  kReadOnlyOrBackup,
};

std::string_view NameOf(Role role);

// An access key, made ready for checking requests. Any thread may use it.
struct Principal {
  // A role and a prefix become a policy like any other.
  static std::shared_ptr<const Principal> Of(const wire::AccessKey& key);

  std::string key_id;
  // The key's name, or its id if it has none.
  std::string name;
  policy::Policy policy;
  // Its role and prefix in words, if it has those.
  std::string grant;
  // It is an admin over all tables, whom no resource's policy can keep from deleting that policy.
  bool root = false;
};

// The hash of an access key id that a request names, and that nobody has checked. Zero is none.
using KeyClaim = Id<struct KeyClaimTag>;
KeyClaim ClaimOf(std::string_view key_id);

// Whoever made a request. A door gets one from the router's Keyring.
class Caller {
 public:
  // May do nothing.
  Caller() = default;
  explicit Caller(std::shared_ptr<const Principal> principal) : principal_(std::move(principal)) {}
  // Anybody, while a cluster has no keys. Only a resource's policy can refuse it.
  static Caller Unrestricted(KeyClaim claim = {});
  // The cluster itself, as when it does a job. Nothing can refuse it.
  static Caller Internal();

  bool internal() const { return internal_; }
  // Null if it may do nothing.
  const Principal* principal() const { return principal_.get(); }
  // Empty if it has none.
  std::string_view key_id() const;
  KeyClaim claim() const { return claim_; }

  // Null unless the request has come through a door.
  Trace* trace() const { return trace_; }
  // The trace must outlast every copy that is made from now on.
  void Attach(Trace& trace);

 private:
  std::shared_ptr<const Principal> principal_;
  Trace* trace_ = nullptr;
  KeyClaim claim_;
  bool internal_ = false;
};

}  // namespace roundel::router
