#include "router/http/authenticator.h"

#include <utility>

#include "base/status.h"

namespace roundel::router::http {
namespace {

// More than can be valid at once, so it is reached only by keys that have come and gone.
constexpr size_t kMaxVerifiers = 2048;

}  // namespace

Task<absl::StatusOr<Caller>> Authenticator::Identify(const Exchange& exchange) {
  Keyring& keyring = router_.keyring();
  CO_RETURN_IF_ERROR(co_await keyring.AwaitCurrent(kDefaultTimeout));
  if (!required()) co_return Caller::Unrestricted();
  CO_RETURN_IF_ERROR(exchange.authorization.status());

  const std::string_view id = exchange.authorization->access_key;
  if (IsOwn(id)) {
    CO_RETURN_IF_ERROR(Verify(exchange, own_->access_key, own_->secret_key));
    co_return Caller::Unrestricted();
  }
  KeyPtr key = co_await keyring.FindValid(id);
  if (!key) co_return UnknownAccessKey();
  CO_RETURN_IF_ERROR(Verify(exchange, key->id(), key->secret()));
  co_return Caller(std::move(key));
}

Task<absl::Status> Authenticator::Recognise(absl::StatusOr<Authorization> authorization) {
  CO_RETURN_IF_ERROR(co_await router_.keyring().AwaitCurrent(kDefaultTimeout));
  if (!required()) co_return absl::OkStatus();
  CO_RETURN_IF_ERROR(authorization.status());
  if (IsOwn(authorization->access_key)) co_return absl::OkStatus();
  const KeyPtr key = co_await router_.keyring().FindValid(authorization->access_key);
  co_return key ? absl::OkStatus() : UnknownAccessKey();
}

bool Authenticator::IsOwn(std::string_view id) const {
  return own_ && id == own_->access_key && !router_.keyring().has_keys();
}

absl::Status Authenticator::Verify(const Exchange& exchange, const std::string& id,
                                   const std::string& secret) {
  if (verifiers_.size() >= kMaxVerifiers) verifiers_.clear();
  lookup_.assign(id).append("/").append(secret);
  auto found = verifiers_.find(lookup_);
  if (found == verifiers_.end()) found = verifiers_.emplace(lookup_, Verifier({id, secret})).first;
  return found->second.Verify(*exchange.message, exchange.body_digest, *exchange.authorization,
                              router_.loop().WallClock());
}

}  // namespace roundel::router::http
