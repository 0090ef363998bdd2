// Making and checking X.509 certificates. Everything is in PEM.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <string>
#include <vector>

#include "net/tls.h"

namespace roundel::net {

struct CertificateTerms {
  std::string subject;
  // Names and IP addresses.
  std::vector<std::string> hosts;
  // Every certificate can be a server's.
  bool also_for_clients = false;
  std::chrono::days lifetime{};
};

// A new key, and a certificate for it that can sign others.
Tls MakeAuthority(std::chrono::days lifetime);
// A new key, and a certificate for it. `authority` must pass CheckTls.
Tls Issue(const Tls& authority, const CertificateTerms& terms);

// Whether the text has one or more certificates, all whole.
absl::Status CheckCertificate(const std::string& pem);
// Whether the certificate is valid today, is the key's, and is signed by the authority if any.
absl::Status CheckTls(const Tls& tls);

// The names and IP addresses that it is for. None for what is no certificate.
std::vector<std::string> HostsIn(const std::string& certificate);

// The start of 1970 for what is no certificate.
std::chrono::sys_seconds ExpiryOf(const std::string& certificate);

// These are false for what is no certificate.
bool IsSignedBy(const std::string& certificate, const std::string& authority);
bool NamesHost(const std::string& certificate, const std::string& host);
bool Outlasts(const std::string& certificate, std::chrono::days time);

}  // namespace roundel::net
