#include "router/access/keyring.h"

#include <absl/strings/match.h>
#include <unistd.h>

#include <algorithm>

#include "base/check.h"
#include "base/status.h"
#include "cluster/access_key.h"
#include "net/http/sha256.h"

namespace roundel::router {
namespace {

constexpr Duration kConfirmationInterval = 500ms;
// Long enough to give up on a silent leader and ask the next.
constexpr Duration kLongestConfirmation = 2s;
constexpr Duration kConfirmationLook = 2ms;
// The catalog hears of a key's use once in this time from each loop.
constexpr Duration kUsePrecision = 60s;
constexpr Duration kReportInterval = 1s;
// More than can be valid at once, so it is reached only by keys that have come and gone.
constexpr size_t kMaxKnownKeys = 2048;

// Five bits for each character.
std::string DrawText(size_t length) {
  constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
  std::string text(length, '\0');
  CHECK(getentropy(text.data(), text.size()) == 0, "the system has no randomness");
  for (char& c : text) c = kAlphabet[static_cast<unsigned char>(c) % kAlphabet.size()];
  return text;
}

}  // namespace

Credentials DrawCredentials() { return {"RK" + DrawText(18), DrawText(48)}; }

Credentials CredentialsIn(std::string_view authorization) {
  constexpr std::string_view kScheme = "Bearer ";
  const size_t colon = authorization.find(':');
  if (colon == std::string_view::npos ||
      !absl::StartsWithIgnoreCase({authorization.data(), authorization.size()},
                                  {kScheme.data(), kScheme.size()})) {
    return {};
  }
  return {std::string(authorization.substr(kScheme.size(), colon - kScheme.size())),
          std::string(authorization.substr(colon + 1))};
}

KeyPtr FindKey(const cluster::CatalogPtr& catalog, std::string_view id) {
  const auto& keys = catalog->cluster().keys();
  const auto key =
      std::ranges::partition_point(keys, [id](const auto& listed) { return listed.id() < id; });
  return key != keys.end() && key->id() == id ? KeyPtr(catalog, &*key) : nullptr;
}

Keyring::Keyring(Loop& loop, cluster::Proxy& proxy, KeyringOptions options)
    : loop_(loop), proxy_(proxy), options_(options) {
  loop_.Post([this] { tasks_.Spawn(KeepConfirming()); });
}

Task<absl::StatusOr<Caller>> Keyring::Identify(const Credentials& credentials, Duration patience) {
  if (!current()) CO_RETURN_IF_ERROR(co_await AwaitCurrent(patience));
  if (open()) co_return Caller::Unrestricted(ClaimOf(credentials.key_id));
  if (credentials.key_id.empty()) co_return MissingKey();
  KeyPtr key = co_await FindValid(credentials.key_id);
  if (key && net::http::EqualSecrets(key->secret(), credentials.secret)) {
    co_return CallerWith(*key);
  }
  co_return absl::UnauthenticatedError(
      "The access key is unknown or revoked, it has expired, or its secret is wrong");
}

Task<absl::Status> Keyring::AwaitCurrent(Duration patience) {
  if (proxy_.catalog() == nullptr) {
    CO_RETURN_IF_ERROR((co_await proxy_.KnownCatalog(loop_.Now() + patience)).status());
  }
  if (current()) co_return absl::OkStatus();
  const bool confirmed = co_await Confirm(std::min(patience, kLongestConfirmation));
  if (confirmed) co_return absl::OkStatus();
  co_return absl::UnavailableError(
      fmt::format("The router cannot check access keys: it has not heard from a majority of the "
                  "catalog within its --auth-staleness of {} s",
                  Seconds(options_.staleness)));
}

Task<KeyPtr> Keyring::FindValid(std::string_view id) {
  KeyPtr key = FindKey(proxy_.catalog(), id);
  if (!key) {
    co_await Confirm(kLongestConfirmation);
    key = FindKey(proxy_.catalog(), id);
  }
  if (key && !cluster::IsValidAt(*key, loop_.WallClock())) key.reset();
  co_return key;
}

Caller Keyring::CallerWith(const wire::AccessKey& key) {
  if (known_.size() >= kMaxKnownKeys) known_.clear();
  Known& known = known_[key.id()];
  if (known.created_unix_millis != key.created_unix_millis()) {
    known = {Principal::Of(key), key.created_unix_millis()};
  }
  if (loop_.Now() >= known.next_report && proxy_.catalog()->level() >= cluster::kFeatureLevel) {
    known.next_report = loop_.Now() + kUsePrecision;
    (*unreported_.mutable_unix_millis())[key.id()] = UnixMillis(loop_.WallClock());
    if (!std::exchange(reporting_, true)) tasks_.Spawn(ReportUses());
  }
  return Caller(known.principal);
}

Task<> Keyring::ReportUses() {
  while (!unreported_.unix_millis().empty()) {
    const wire::KeyUses uses = std::exchange(unreported_, {});
    wire::Request request;
    *request.mutable_key_uses() = uses;
    const auto reply =
        co_await proxy_.CallCatalog(std::move(request), loop_.Now() + kLongestConfirmation);
    if (!reply.ok()) {
      unreported_.mutable_unix_millis()->insert(uses.unix_millis().begin(),
                                                uses.unix_millis().end());
    }
    co_await Sleep(loop_, kReportInterval);
  }
  reporting_ = false;
}

bool Keyring::has_keys() const {
  return proxy_.catalog() != nullptr && !proxy_.catalog()->cluster().keys().empty();
}

bool Keyring::current() const {
  if (proxy_.catalog() == nullptr) return false;
  return !confirms() || loop_.Now() <= confirmed_ + options_.staleness;
}

absl::Status Keyring::MissingKey() const {
  return absl::UnauthenticatedError(
      has_keys() ? "The request needs an access key"
                 : "The request needs an access key, and the cluster has none yet; make the first "
                   "with `roundel key create --role admin --seeds NODES --certs DIR`");
}

Task<> Keyring::KeepConfirming() {
  while (true) {
    if (confirms()) co_await Confirm(kLongestConfirmation);
    co_await Sleep(loop_, kConfirmationInterval);
  }
}

// Says whether the catalog now has every change that was made before the call. Callers share one
// request at a time, so that clients with made-up keys cannot overload the catalog.
Task<bool> Keyring::Confirm(Duration patience) {
  const Instant asked = loop_.Now();
  const Instant deadline = asked + patience;
  while (confirmed_ < asked && loop_.Now() < deadline) {
    if (!std::exchange(confirming_, true)) {
      const Instant sent = loop_.Now();
      const auto catalog = co_await proxy_.ConfirmedCatalog(deadline);
      confirming_ = false;
      if (catalog.ok()) confirmed_ = sent;
    }
    if (confirmed_ < asked) co_await Sleep(loop_, kConfirmationLook);
  }
  co_return confirmed_ >= asked;
}

}  // namespace roundel::router
