#include "server/certificate_watcher.h"

#include <condition_variable>
#include <mutex>
#include <utility>

#include "base/log.h"
#include "base/status.h"
#include "base/time.h"
#include "net/certificates.h"
#include "net/tls_source.h"

namespace roundel::server {
namespace {

constexpr Duration kCertificateCheckInterval = 1s;

}  // namespace

CertificateWatcher::CertificateWatcher(std::string name, net::Tls tls,
                                       prometheus::Registry& registry)
    : name_(std::move(name)),
      in_use_(std::move(tls)),
      expiries_(prometheus::BuildGauge()
                    .Name("roundel_certificate_expiry_timestamp_seconds")
                    .Help("When a certificate that this server uses expires.")
                    .Register(registry)) {
  if (!in_use_.source) return;
  ShowExpiry();
  thread_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mu;
    std::unique_lock lock(mu);
    std::condition_variable_any sleeper;
    const auto stopped = [&stop] { return stop.stop_requested(); };
    while (!sleeper.wait_for(lock, stop, kCertificateCheckInterval, stopped)) Check();
  });
}

void CertificateWatcher::Check() {
  absl::StatusOr<net::Tls> found = in_use_.source->Read();
  const std::string fault(MessageOf(found.status()));
  faulty_checks_ = std::exchange(fault_, fault) == fault ? faulty_checks_ + 1 : 1;
  if (!found.ok()) {
    // The first may have come between the copying of a key and of its certificate.
    if (faulty_checks_ == 2) LogWarning("keeping the {} certificate in use: {}", name_, fault);
    return;
  }
  // The key is the certificate's, so it cannot differ alone.
  if (found->certificate == in_use_.certificate && found->authority == in_use_.authority) return;
  in_use_.source->Renew(*found);
  found->source = in_use_.source;
  in_use_ = *std::move(found);
  ShowExpiry();
  LogInfo("now using the renewed {} certificate", name_);
}

void CertificateWatcher::ShowExpiry() {
  const auto show = [this](const std::string& name, const std::string& certificate) {
    const std::chrono::sys_seconds expiry = net::ExpiryOf(certificate);
    expiries_.Add({{"certificate", name}})
        .Set(static_cast<double>(expiry.time_since_epoch().count()));
  };
  show(name_, in_use_.certificate);
  if (!in_use_.authority.empty()) show("ca", in_use_.authority);
}

}  // namespace roundel::server
