#pragma once

#include <prometheus/gauge.h>
#include <prometheus/registry.h>

#include <string>
#include <thread>

#include "net/tls.h"

namespace roundel::server {

// Reads a certificate's files every second, has new connections use what it finds if that is valid,
// and shows when the one in use expires. It compares their contents, because a Kubernetes Secret
// changes by way of a link in a folder above. It does nothing for a Tls without a source.
class CertificateWatcher {
 public:
  // `name` is for the log and the metric. `registry` must outlive the watcher.
  CertificateWatcher(std::string name, net::Tls tls, prometheus::Registry& registry);

 private:
  void Check();
  void ShowExpiry();

  std::string name_;
  net::Tls in_use_;
  prometheus::Family<prometheus::Gauge>& expiries_;
  // Why the files could not be used at the last checks, and at how many in a row.
  std::string fault_;
  int faulty_checks_ = 0;
  std::jthread thread_;
};

}  // namespace roundel::server
