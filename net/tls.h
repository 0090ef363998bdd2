#pragma once

#include <memory>
#include <string>

namespace roundel::net {

// The name in the certificate that a cluster's nodes and routers share. They check each other for
// it in place of a host, so a node may move, and no front door's certificate passes for a node's.
inline constexpr const char* kClusterName = "cluster.roundel.invalid";

class TlsSource;

// One end's side of TLS, in PEM. Without a certificate, connections are plain.
struct Tls {
  bool enabled() const { return !certificate.empty(); }

  std::string certificate;
  std::string key;
  // If there is one, the other end must have a certificate that it signed.
  std::string authority;
  // If there is one, new connections use what it has renewed this with.
  std::shared_ptr<TlsSource> source;
};

}  // namespace roundel::net
