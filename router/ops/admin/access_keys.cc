#include "router/ops/admin/access_keys.h"

#include <absl/strings/ascii.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/status.h"
#include "router/errors.h"

namespace roundel::router {
namespace {

// Five bits for each character.
std::string DrawText(size_t length) {
  constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
  std::string text(length, '\0');
  CHECK(getentropy(text.data(), text.size()) == 0, "the system has no randomness");
  for (char& c : text) c = kAlphabet[static_cast<unsigned char>(c) % kAlphabet.size()];
  return text;
}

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

absl::Status ValidateCreateKey(const CreateKeyRequest& request) {
  if (!request.role) return Invalid("A key's role is read-only, read-write or admin");
  if (!IsMadeOf(request.prefix, 0, 255, FitsPrefix)) {
    return Invalid(
        "A key's prefix is the start of a table's name, without a wildcard: up to 255 letters, "
        "digits, '_', '-' and '.'");
  }
  if (!IsMadeOf(request.name, 0, 64, absl::ascii_isprint)) {
    return Invalid("A key's name is up to 64 characters of printable ASCII");
  }
  if (!IsMadeOf(request.credentials.secret, 32, 128, absl::ascii_isgraph)) {
    return Invalid("A key's secret is 32 to 128 characters of visible ASCII");
  }
  return ValidateKeyId(request.credentials.key_id);
}

// Yields the key as the change has left it.
Answer<KeyPtr> ChangeKey(Context context, std::string id, wire::Request request) {
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await context.proxy.CallCatalog(std::move(request), context.deadline));
  CO_RETURN_IF_ERROR(StatusOf(reply, reply.table()));
  const auto catalog = co_await context.proxy.ConfirmedCatalog(context.deadline);
  if (KeyPtr key = catalog.ok() ? FindKey(*catalog, id) : nullptr) co_return std::move(key);
  co_return absl::DeadlineExceededError(
      fmt::format("The catalog took the change to the key {}, but did not show it in time", id));
}

}  // namespace

Credentials DrawCredentials() { return {"RK" + DrawText(18), DrawText(48)}; }

Answer<KeyPtr> Run(Context context, CreateKeyRequest request) {
  Credentials& credentials = request.credentials;
  if (credentials.key_id.empty() && credentials.secret.empty()) credentials = DrawCredentials();
  CO_RETURN_IF_ERROR(ValidateCreateKey(request));
  wire::Request change;
  wire::AccessKey& key = *change.mutable_catalog_change()->mutable_add_key();
  key.set_id(credentials.key_id);
  key.set_secret(credentials.secret);
  key.set_role(static_cast<wire::AccessKey::Role>(*request.role));
  key.set_prefix(request.prefix);
  key.set_name(request.name);
  co_return co_await ChangeKey(context, credentials.key_id, std::move(change));
}

Answer<std::vector<KeyPtr>> Run(Context context, ListKeysRequest /*request*/) {
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  std::vector<KeyPtr> keys;
  for (const wire::AccessKey& key : catalog->cluster().keys()) keys.emplace_back(catalog, &key);
  co_return std::move(keys);
}

Answer<KeyPtr> Run(Context context, RevokeKeyRequest request) {
  CO_RETURN_IF_ERROR(ValidateKeyId(request.id));
  wire::Request change;
  change.mutable_catalog_change()->set_revoke_key(request.id);
  co_return co_await ChangeKey(context, request.id, std::move(change));
}

}  // namespace roundel::router
