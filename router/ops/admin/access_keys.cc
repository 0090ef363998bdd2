// CreateKey, ListKeys and RevokeKey.
#include <absl/strings/ascii.h>

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "router/access/keyring.h"
#include "router/errors.h"
#include "router/ops/catalog_change.h"
#include "router/ops/operations.h"
#include "router/request_log.h"

namespace roundel::router {
namespace {

static_assert(static_cast<int>(wire::AccessKey::READ_ONLY) == v1::ROLE_READ_ONLY &&
              static_cast<int>(wire::AccessKey::ADMIN) == v1::ROLE_ADMIN &&
              static_cast<int>(wire::AccessKey::BACKUP) == v1::ROLE_BACKUP);

bool FitsPrefix(unsigned char c) {
  return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
}

bool IsMadeOf(std::string_view text, size_t least, size_t most, bool (*fits)(unsigned char)) {
  return text.size() >= least && text.size() <= most && std::ranges::all_of(text, fits);
}

// No message repeats the text, which may be a secret in the wrong place.
absl::Status ValidateKeyId(std::string_view id) {
  if (IsMadeOf(id, 16, 128, absl::ascii_isalnum)) return absl::OkStatus();
  return Invalid("A key's id is 16 to 128 letters and digits");
}

absl::Status ValidateCreateKey(const v1::CreateKeyRequest& request, WallTime now) {
  if (!request.policy().empty()) {
    // The two would add up, where a policy is likely to be meant to narrow the role.
    if (request.role() != v1::ROLE_UNSPECIFIED || !request.prefix().empty()) {
      return Invalid("A key has a policy, or else a role and a prefix, and not both");
    }
    RETURN_IF_ERROR(policy::Policy::Parse(request.policy(), policy::Holder::kKey).status());
  } else if (request.role() < v1::ROLE_READ_ONLY || request.role() > v1::ROLE_BACKUP) {
    return Invalid("A key needs a policy, or the role read-only, read-write, admin or backup");
  }
  if (request.expires_unix_millis() != 0 && request.expires_unix_millis() <= UnixMillis(now)) {
    return Invalid("The key's expiry is in the past");
  }
  if (!IsMadeOf(request.prefix(), 0, 255, FitsPrefix)) {
    return Invalid(
        "A key's prefix is the start of a table's name, without a wildcard: up to 255 letters, "
        "digits, '_', '-' and '.'");
  }
  if (!IsMadeOf(request.name(), 0, 64, absl::ascii_isprint)) {
    return Invalid("A key's name is up to 64 characters of printable ASCII");
  }
  if (!IsMadeOf(request.secret(), 32, 128, absl::ascii_isgraph)) {
    return Invalid("A key's secret is 32 to 128 characters of visible ASCII");
  }
  return ValidateKeyId(request.id());
}

// Yields the key as the change has left it.
Answer<KeyPtr> ChangeKey(Context context, std::string id, wire::CatalogChange change) {
  CO_ASSIGN_OR_RETURN(const wire::Reply reply, co_await ChangeCatalog(context, std::move(change)));
  CO_RETURN_IF_ERROR(StatusOf(reply, reply.table()));
  if (Trace* trace = context.caller.trace()) trace->subject_key = id;
  const auto catalog = co_await context.proxy.ConfirmedCatalog(context.deadline);
  if (KeyPtr key = catalog.ok() ? FindKey(*catalog, id) : nullptr) co_return std::move(key);
  co_return absl::DeadlineExceededError(
      fmt::format("The catalog took the change to the key {}, but did not show it in time", id));
}

void DescribeWithoutSecret(const wire::AccessKey& key, v1::AccessKey& out) {
  out.set_id(key.id());
  out.set_role(static_cast<v1::Role>(key.role()));
  out.set_prefix(key.prefix());
  out.set_name(key.name());
  out.set_created_unix_millis(key.created_unix_millis());
  out.set_revoked_unix_millis(key.revoked_unix_millis());
  out.set_policy(key.policy());
  out.set_expires_unix_millis(key.expires_unix_millis());
}

}  // namespace

Answer<v1::CreateKeyResponse> Run(Context context, v1::CreateKeyRequest request) {
  if (request.id().empty() && request.secret().empty()) {
    const Credentials drawn = DrawCredentials();
    request.set_id(drawn.key_id);
    request.set_secret(drawn.secret);
  }
  CO_RETURN_IF_ERROR(ValidateCreateKey(request, context.loop.WallClock()));
  // A router of release 0.1.0 would take that role for an admin's, and ignore an expiry.
  if (request.role() == v1::ROLE_BACKUP || !request.policy().empty() ||
      request.expires_unix_millis() != 0) {
    CO_RETURN_IF_ERROR(
        co_await CheckLevel(context, "A key with a policy, an expiry or the role backup"));
  }
  wire::CatalogChange change;
  wire::AccessKey& key = *change.mutable_add_key();
  key.set_id(request.id());
  key.set_secret(request.secret());
  key.set_role(static_cast<wire::AccessKey::Role>(request.role()));
  key.set_prefix(request.prefix());
  key.set_name(request.name());
  key.set_policy(request.policy());
  key.set_expires_unix_millis(request.expires_unix_millis());
  CO_ASSIGN_OR_RETURN(const KeyPtr made,
                      co_await ChangeKey(context, request.id(), std::move(change)));
  v1::CreateKeyResponse response;
  DescribeWithoutSecret(*made, *response.mutable_key());
  response.set_secret(made->secret());
  co_return response;
}

Answer<v1::ListKeysResponse> Run(Context context, v1::ListKeysRequest /*request*/) {
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  wire::Reply reply;
  if (catalog->level() >= cluster::kFeatureLevel) {
    wire::Request ask;
    ask.mutable_key_uses();
    CO_ASSIGN_OR_RETURN(reply,
                        co_await context.proxy.CallCatalog(std::move(ask), context.deadline));
  }
  auto& uses = *reply.mutable_key_uses()->mutable_unix_millis();
  v1::ListKeysResponse response;
  for (const wire::AccessKey& key : catalog->cluster().keys()) {
    v1::AccessKey& listed = *response.add_keys();
    DescribeWithoutSecret(key, listed);
    listed.set_last_used_unix_millis(uses[key.id()]);
  }
  co_return response;
}

Answer<v1::RevokeKeyResponse> Run(Context context, v1::RevokeKeyRequest request) {
  CO_RETURN_IF_ERROR(ValidateKeyId(request.id()));
  wire::CatalogChange change;
  change.set_revoke_key(request.id());
  CO_ASSIGN_OR_RETURN(const KeyPtr key,
                      co_await ChangeKey(context, request.id(), std::move(change)));
  v1::RevokeKeyResponse response;
  DescribeWithoutSecret(*key, *response.mutable_key());
  co_return response;
}

}  // namespace roundel::router
