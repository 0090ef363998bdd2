#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

namespace roundel::wire {
class AccessKey;
}  // namespace roundel::wire

namespace roundel::router {

// Each may do all that those before it may. The numbers are those of the protos.
enum class Role : uint8_t { kReadOnly = 1, kReadWrite, kAdmin };

// Whoever made a request, and what they may do. A door gets one from the router's Keyring.
class Caller {
 public:
  // May do nothing.
  Caller() = default;
  explicit Caller(std::shared_ptr<const wire::AccessKey> key) : key_(std::move(key)) {}
  // May do anything, as everybody may while a cluster has no keys.
  static Caller Unrestricted();

  // Empty if it has none.
  std::string_view key_id() const;
  bool May(Role role, std::string_view table) const;

  // These fail with PermissionDenied.
  absl::Status Require(Role role, std::string_view table) const;
  absl::Status RequireOverAllTables(Role role) const;
  // Whatever the prefix. The operation must then ask about each table that it touches or names.
  absl::Status RequireOverSomeTables(Role role) const;

 private:
  bool Holds(Role role) const;
  absl::Status Denial(Role role, std::string_view scope) const;

  std::shared_ptr<const wire::AccessKey> key_;
  bool unrestricted_ = false;
};

// Router::Execute runs a request only if this passes. A request that needs less than everything
// says so with an overload, beside its Run or in router/access_rules.h.
template <typename Request>
absl::Status Authorize(const Caller& caller, const Request& /*request*/) {
  return caller.RequireOverAllTables(Role::kAdmin);
}

}  // namespace roundel::router
