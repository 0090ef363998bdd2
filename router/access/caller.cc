#include "router/access/caller.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <array>

#include "roundel/wire/access.pb.h"
#include "router/request_log.h"

namespace roundel::router {
namespace {

// "table/${*}" is what an operation on no table in particular asks for, and "*" is all tables.
constexpr std::string_view kRolePolicy = R"({{
  "Version": "2012-10-17",
  "Statement": {{
    "Effect": "Allow",
    "Action": "*",
    "Resource": ["{}", "arn:aws:dynamodb:*:*:table/${{*}}"],
    "Condition": {{"StringEquals": {{"roundel:Role": [{}]}}}}
  }}
}})";

struct BuiltInRole {
  wire::AccessKey::Role stored;
  Role role;
  std::string_view includes;
};

constexpr auto kBuiltInRoles = std::to_array<BuiltInRole>({
    {wire::AccessKey::READ_ONLY, Role::kReadOnly, R"("read-only", "read-only-or-backup")"},
    {wire::AccessKey::READ_WRITE, Role::kReadWrite,
     R"("read-write", "read-only", "read-only-or-backup")"},
    {wire::AccessKey::ADMIN, Role::kAdmin,
     R"("read-write", "read-only", "read-only-or-backup", "admin", "backup")"},
    {wire::AccessKey::BACKUP, Role::kBackup, R"("backup", "read-only-or-backup")"},
});

}  // namespace

std::string_view NameOf(Role role) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"read-only", "read-write", "admin", "backup", "read-only-or-backup"});
  return kNames.at(static_cast<size_t>(role));
}

std::shared_ptr<const Principal> Principal::Of(const wire::AccessKey& key) {
  Principal principal{.key_id = key.id(), .name = key.name().empty() ? key.id() : key.name()};
  std::string document = key.policy();
  const std::string& prefix = key.prefix();
  for (const auto& [stored, role, includes] : kBuiltInRoles) {
    if (stored != key.role()) continue;
    document = fmt::format(
        kRolePolicy, prefix.empty() ? "*" : "arn:aws:dynamodb:*:*:table/" + prefix + "*", includes);
    principal.grant =
        fmt::format("{} over {}", NameOf(role),
                    prefix.empty() ? "all tables" : "tables that begin with " + prefix);
    principal.root = role == Role::kAdmin && prefix.empty();
  }
  principal.policy = policy::Policy::Load(document, policy::Holder::kKey);
  return std::make_shared<const Principal>(std::move(principal));
}

KeyClaim ClaimOf(std::string_view key_id) {
  return {key_id.empty() ? 0 : XXH3_64bits(key_id.data(), key_id.size())};
}

Caller Caller::Unrestricted(KeyClaim claim) {
  static const Principal anybody{
      .policy = policy::Policy::Load(
          R"({"Statement": {"Effect": "Allow", "Action": "*", "Resource": "*"}})",
          policy::Holder::kKey),
      .root = true};
  // It has no count of owners, which every loop would contend for.
  Caller caller = Caller(std::shared_ptr<const Principal>(std::shared_ptr<void>(), &anybody));
  caller.claim_ = claim;
  return caller;
}

Caller Caller::Internal() {
  Caller caller = Unrestricted();
  caller.internal_ = true;
  return caller;
}

std::string_view Caller::key_id() const {
  return principal_ ? std::string_view(principal_->key_id) : "";
}

void Caller::Attach(Trace& trace) {
  trace_ = &trace;
  trace.identified = true;
  trace.key_id = key_id();
}

}  // namespace roundel::router
