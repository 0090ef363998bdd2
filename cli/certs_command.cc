#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <filesystem>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/secret_files.h"
#include "net/certificates.h"

namespace roundel::cli {
namespace {

constexpr std::chrono::days kAuthorityLifetime{3650};
// The longest that Apple's systems accept.
constexpr std::chrono::days kCertificateLifetime{820};
constexpr std::chrono::days kRenewalWindow{90};

struct CertsFlags {
  std::string folder;
  std::vector<std::string> hosts;
};

// NAME.pem and NAME.key.
struct PairOfFiles {
  PairOfFiles(const std::filesystem::path& folder, const std::string& name)
      : certificate(folder / (name + ".pem")), key(folder / (name + ".key")) {}

  absl::Status Write(const net::Tls& tls) const {
    RETURN_IF_ERROR(server::WriteSmallFile(key, tls.key, server::Readers::kOwner));
    return server::WriteSmallFile(certificate, tls.certificate, server::Readers::kEveryone);
  }

  void Report(std::string_view verb, std::string_view purpose) const {
    PrintLine(fmt::format("{} {} and {}: {}", verb, certificate.string(), key.filename().string(),
                          purpose));
  }

  std::filesystem::path certificate;
  std::filesystem::path key;
};

absl::StatusOr<std::string> ParseCertifiedHost(std::string_view text) {
  std::string host(text);
  const bool ipv6 = absl::StrContains(host, ':');
  const absl::StatusOr<net::Address> address =
      net::ParseAddress(ipv6 ? fmt::format("[{}]:1", host) : host + ":1");
  if (!address.ok() || address->IsWildcard()) {
    return Invalid("'{:.60}' is not a name or an IP address that clients dial, without a port",
                   text);
  }
  if (absl::StartsWithIgnoreCase(host, net::kClusterName)) {
    return Invalid("{} is the name by which nodes know each other", net::kClusterName);
  }
  return host;
}

absl::StatusOr<net::Tls> EnsureAuthority(const PairOfFiles& files) {
  std::error_code ignored;  // Reading or writing tells why.
  const bool kept = exists(files.certificate, ignored) || exists(files.key, ignored);
  if (!kept) RETURN_IF_ERROR(files.Write(net::MakeAuthority(kAuthorityLifetime)));
  ASSIGN_OR_RETURN(net::Tls authority, ReadTls(files.certificate, files.key));
  files.Report(kept ? "Kept" : "Wrote", "the CA");
  return authority;
}

absl::Status EnsureCertificate(const PairOfFiles& files, const net::Tls& authority,
                               const net::CertificateTerms& terms, std::string_view purpose) {
  const absl::StatusOr<std::string> old = server::ReadSmallFile(files.certificate);
  if (!absl::IsNotFound(old.status())) RETURN_IF_ERROR(old.status());
  if (old.ok() && !net::IsSignedBy(*old, authority.certificate)) {
    return Invalid("{} is not from this CA; move it away, or choose another --dir",
                   files.certificate.string());
  }
  const auto is_named = [&old](const std::string& host) { return net::NamesHost(*old, host); };
  const bool kept = old.ok() && ReadTls(files.certificate, files.key).ok() &&
                    net::Outlasts(*old, kRenewalWindow) &&
                    std::ranges::all_of(terms.hosts, is_named);
  if (!kept) RETURN_IF_ERROR(files.Write(net::Issue(authority, terms)));
  files.Report(kept ? "Kept" : "Wrote", purpose);
  return absl::OkStatus();
}

absl::Status RunCerts(const CertsFlags& flags) {
  std::error_code error;
  std::filesystem::create_directories(flags.folder, error);
  if (error) return Invalid("cannot make {}: {}", flags.folder, error.message());

  ASSIGN_OR_RETURN(const net::Tls authority, EnsureAuthority({flags.folder, "ca"}));
  RETURN_IF_ERROR(EnsureCertificate({flags.folder, "cluster"}, authority,
                                    {.subject = "Roundel cluster",
                                     .hosts = {net::kClusterName},
                                     .also_for_clients = true,
                                     .lifetime = kCertificateLifetime},
                                    "between nodes and routers"));
  // A new certificate keeps the hosts of the old one, which clients may be dialling.
  const PairOfFiles router(flags.folder, "router");
  std::vector<std::string> wanted = flags.hosts;
  wanted.insert(wanted.end(), {"localhost", "127.0.0.1", "::1"});
  std::vector<std::string> hosts =
      net::HostsIn(server::ReadSmallFile(router.certificate).value_or(""));
  for (const std::string& host : wanted) {
    if (std::ranges::count(hosts, host) == 0) hosts.push_back(host);
  }
  return EnsureCertificate(
      router, authority,
      {.subject = "Roundel router", .hosts = hosts, .lifetime = kCertificateLifetime},
      "for clients of " + absl::StrJoin(hosts, ", "));
}

}  // namespace

void DeclareCertsCommand(Command& root) {
  Command& command = root.Subcommand(
      "certs",
      "Make a CA and a cluster's certificates\nIt is safe to repeat: it keeps the CA, and replaces "
      "a certificate that lacks a host or expires within 90 days.",
      R"(
  roundel certs --dir certs --host db.example.com --host 10.0.0.5)");
  CertsFlags& flags = command.Runs(RunCerts);
  command.Flag("--dir", Folder(), flags.folder, "Made if it is missing", Command::Default("certs"));
  command.Repeatable("--host", Syntax<std::string>{"HOST", ParseCertifiedHost}, flags.hosts,
                     "A name or address at which clients reach a router, besides loopback");
}

}  // namespace roundel::cli
