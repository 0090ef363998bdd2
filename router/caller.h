#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"

namespace roundel::wire {
class AccessKey;
}  // namespace roundel::wire

namespace roundel::router {

// What a request needs of a key. The first four have the numbers of the roles in the protos.
enum class Role : uint8_t {
  // A key with one of these three has those before it too.
  kReadOnly = 1,
  kReadWrite,
  kAdmin,
  // An admin has this too. A key that has only this has none of the above.
  kBackup,
  // For the reads that taking a backup involves.
  kReadOnlyOrBackup,
};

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

 private:
  friend class Permission;

  bool Holds(Role role) const;

  std::shared_ptr<const wire::AccessKey> key_;
  bool unrestricted_ = false;
};

// The name of the table that a backup, an export or an import with this id would be of.
inline std::string_view TableOfBackup(std::string_view id) { return id.substr(0, id.find('/')); }

// Asks whether a caller has a role over some tables. Each method fails with PermissionDenied.
//
//   RETURN_IF_ERROR(Permission(caller, Role::kReadOnly).Table(name));
class Permission {
 public:
  Permission(const Caller& caller, Role role) : caller_(caller), role_(role) {}

  absl::Status Table(std::string_view name) const;
  absl::Status Backup(std::string_view id) const { return Table(TableOfBackup(id)); }
  // Takes names, or parts that each have a table_name.
  absl::Status Tables(const auto& parts) const {
    for (const auto& part : parts) RETURN_IF_ERROR(Table(NameIn(part)));
    return AnyTable();
  }
  absl::Status AllTables() const;
  // Whatever the key's prefix. The handler must then ask about each table that it touches or names.
  absl::Status AnyTable() const;
  // The same if the name is absent or empty.
  absl::Status TableIfNamed(const std::optional<std::string>& name) const;

 private:
  static std::string_view NameIn(const std::string& name) { return name; }
  static std::string_view NameIn(const auto& part) { return part.table_name; }
  absl::Status Denial(std::string_view scope) const;

  const Caller& caller_;
  Role role_;
};

}  // namespace roundel::router
