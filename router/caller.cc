#include "router/caller.h"

#include <fmt/core.h>

#include <string>

#include "item/messages.h"
#include "roundel/wire/access.pb.h"

namespace roundel::router {
namespace {

static_assert(static_cast<int>(Role::kReadOnly) == wire::AccessKey::READ_ONLY &&
              static_cast<int>(Role::kAdmin) == wire::AccessKey::ADMIN);

std::string_view NameOfRole(Role role) {
  if (role == Role::kReadOnly) return "read-only";
  return role == Role::kReadWrite ? "read-write" : "admin";
}

}  // namespace

Caller Caller::Unrestricted() {
  Caller caller;
  caller.unrestricted_ = true;
  return caller;
}

std::string_view Caller::key_id() const { return key_ ? std::string_view(key_->id()) : ""; }

bool Caller::May(Role role, std::string_view table) const {
  return unrestricted_ || (Holds(role) && table.starts_with(key_->prefix()));
}

absl::Status Caller::Require(Role role, std::string_view table) const {
  return May(role, table) ? absl::OkStatus() : Denial(role, "the table " + item::Excerpt(table));
}

absl::Status Caller::RequireOverAllTables(Role role) const {
  // Only the empty prefix begins the empty name.
  return May(role, "") ? absl::OkStatus() : Denial(role, "all tables");
}

absl::Status Caller::RequireOverSomeTables(Role role) const {
  return unrestricted_ || Holds(role) ? absl::OkStatus() : Denial(role, "its tables");
}

bool Caller::Holds(Role role) const { return key_ && key_->role() >= static_cast<int>(role); }

absl::Status Caller::Denial(Role role, std::string_view scope) const {
  if (!key_) return absl::PermissionDeniedError("The request needs an access key");
  const std::string tables =
      key_->prefix().empty() ? "all tables" : "tables that begin with " + key_->prefix();
  return absl::PermissionDeniedError(fmt::format(
      "The key {} is not authorized: it is {} over {}, and the request needs {} over {}",
      key_->id(), NameOfRole(static_cast<Role>(key_->role())), tables, NameOfRole(role), scope));
}

}  // namespace roundel::router
