#include "router/caller.h"

#include <fmt/core.h>

#include <string>

#include "item/messages.h"
#include "roundel/wire/access.pb.h"

namespace roundel::router {
namespace {

static_assert(static_cast<int>(Role::kReadOnly) == wire::AccessKey::READ_ONLY &&
              static_cast<int>(Role::kAdmin) == wire::AccessKey::ADMIN &&
              static_cast<int>(Role::kBackup) == wire::AccessKey::BACKUP);

std::string_view NameOfRole(Role role) {
  if (role == Role::kBackup) return "backup";
  if (role == Role::kReadOnly || role == Role::kReadOnlyOrBackup) return "read-only";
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

bool Caller::Holds(Role role) const {
  if (!key_) return false;
  switch (key_->role()) {
    case wire::AccessKey::READ_ONLY:
      return role == Role::kReadOnly || role == Role::kReadOnlyOrBackup;
    case wire::AccessKey::READ_WRITE:
      return role != Role::kAdmin && role != Role::kBackup;
    case wire::AccessKey::ADMIN:
      return true;
    case wire::AccessKey::BACKUP:
      return role == Role::kBackup || role == Role::kReadOnlyOrBackup;
    default:
      return false;
  }
}

absl::Status Permission::Table(std::string_view name) const {
  return caller_.May(role_, name) ? absl::OkStatus() : Denial("the table " + item::Excerpt(name));
}

absl::Status Permission::AllTables() const {
  // Only the empty prefix begins the empty name.
  return caller_.May(role_, "") ? absl::OkStatus() : Denial("all tables");
}

absl::Status Permission::AnyTable() const {
  return caller_.unrestricted_ || caller_.Holds(role_) ? absl::OkStatus() : Denial("its tables");
}

absl::Status Permission::TableIfNamed(const std::optional<std::string>& name) const {
  return name && !name->empty() ? Table(*name) : AnyTable();
}

absl::Status Permission::Denial(std::string_view scope) const {
  const wire::AccessKey* key = caller_.key_.get();
  if (key == nullptr) return absl::PermissionDeniedError("The request needs an access key");
  const std::string tables =
      key->prefix().empty() ? "all tables" : "tables that begin with " + key->prefix();
  return absl::PermissionDeniedError(fmt::format(
      "The key {} is not authorized: it is {} over {}, and the request needs {} over {}", key->id(),
      NameOfRole(static_cast<Role>(key->role())), tables, NameOfRole(role_), scope));
}

}  // namespace roundel::router
