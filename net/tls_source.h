#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "net/tls.h"

namespace roundel::net {

// Where a Tls was read from, and what has taken its place since. Any thread may use it.
class TlsSource {
 public:
  // It checks what it reads, so that TlsContext::Load cannot fail with that.
  using Reader = std::function<absl::StatusOr<Tls>()>;

  explicit TlsSource(Reader read) : read_(std::move(read)) {}

  absl::StatusOr<Tls> Read() const { return read_(); }

  // Connections that begin from now on use this. Those that are open are left alone.
  void Renew(const Tls& tls) {
    const std::lock_guard lock(mu_);
    renewed_ = std::make_shared<const Tls>(tls);
  }
  // Null until the first Renew.
  std::shared_ptr<const Tls> renewed() const {
    const std::lock_guard lock(mu_);
    return renewed_;
  }

 private:
  Reader read_;
  mutable std::mutex mu_;
  std::shared_ptr<const Tls> renewed_;  // Guarded by mu_.
};

}  // namespace roundel::net
