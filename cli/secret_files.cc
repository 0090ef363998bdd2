#include "cli/secret_files.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <utility>

#include "net/certificates.h"
#include "net/http/text.h"
#include "net/tls_context.h"
#include "net/tls_source.h"

namespace roundel::cli {
namespace {

using FilePath = std::filesystem::path;

absl::StatusOr<std::string> ReadAuthority(const FilePath& path) {
  ASSIGN_OR_RETURN(std::string pem, server::ReadSmallFile(path));
  RETURN_IF_ERROR(WithContext(net::CheckCertificate(pem), path.string()));
  return pem;
}

absl::StatusOr<net::Tls> ReadClusterTls(const FilePath& folder) {
  ASSIGN_OR_RETURN(std::string authority, ReadAuthority(folder / "ca.pem"));
  ASSIGN_OR_RETURN(net::Tls tls,
                   ReadTls(folder / "cluster.pem", folder / "cluster.key", std::move(authority)));
  if (!net::NamesHost(tls.certificate, net::kClusterName)) {
    return Invalid("{}: it does not name {}", (folder / "cluster.pem").string(), net::kClusterName);
  }
  return tls;
}

}  // namespace

absl::StatusOr<net::Tls> ReadTls(const FilePath& certificate, const FilePath& key,
                                 std::string authority) {
  net::Tls tls{.authority = std::move(authority)};
  ASSIGN_OR_RETURN(tls.certificate, server::ReadSmallFile(certificate));
  ASSIGN_OR_RETURN(tls.key, server::ReadSmallFile(key));
  RETURN_IF_ERROR(WithContext(net::CheckTls(tls), certificate.string()));
  RETURN_IF_ERROR(WithContext(net::TlsContext::Load(tls).status(), certificate.string()));
  return tls;
}

absl::StatusOr<net::Tls> ReadRenewableTls(std::function<absl::StatusOr<net::Tls>()> read) {
  ASSIGN_OR_RETURN(net::Tls tls, read());
  tls.source = std::make_shared<net::TlsSource>(std::move(read));
  return tls;
}

void DeclareCerts(Command& command, net::Tls& cluster, FilePath* folder) {
  const auto read = [folder](std::string_view name) {
    if (folder != nullptr) *folder = name;
    return ReadRenewableTls([path = FilePath(name)] { return ReadClusterTls(path); });
  };
  command.Flag("--certs", ReadFrom<net::Tls>(Folder(), read), cluster,
               "Use TLS, with the files that `roundel certs` wrote here");
}

Syntax<std::string> KeyText(std::string_view forbidden) {
  return {"KEY", [forbidden](std::string_view text) -> absl::StatusOr<std::string> {
            if (text.empty() || !std::ranges::all_of(text, absl::ascii_isgraph)) {
              return Invalid("a key is one or more visible ASCII characters");
            }
            if (text.find_first_of(forbidden) != std::string_view::npos) {
              return Invalid("this key cannot hold any of '{}'", forbidden);
            }
            return std::string(text);
          }};
}

std::string FormatKeyFile(const std::string& access_key, const std::string& secret_key) {
  return fmt::format("ROUNDEL_ACCESS_KEY={}\nROUNDEL_SECRET_KEY={}", access_key, secret_key);
}

absl::StatusOr<client::Security> ReadKeyFile(const FilePath& path) {
  ASSIGN_OR_RETURN(const std::string text, server::ReadSmallFile(path));
  client::Security key;
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view value = net::http::TakeUntil(rest, '\n');
    if (value.ends_with('\r')) value.remove_suffix(1);
    const std::string_view name = net::http::TakeUntil(value, '=');
    if (name == "ROUNDEL_ACCESS_KEY") key.access_key = value;
    if (name == "ROUNDEL_SECRET_KEY") key.secret_key = value;
  }
  if (!key.access_key.empty() && !key.secret_key.empty()) return key;
  return Invalid("{} lacks the lines ROUNDEL_ACCESS_KEY=... and ROUNDEL_SECRET_KEY=...",
                 path.string());
}

absl::StatusOr<encryption::Keys> ReadEncryptionKeys(const FilePath& path) {
  ASSIGN_OR_RETURN(const std::string text, server::ReadSmallFile(path));
  absl::StatusOr<encryption::Keys> keys = encryption::ParseKeys(text);
  RETURN_IF_ERROR(WithContext(keys.status(), path.string()));
  return keys;
}

void DeclareEncryptionKey(Command& command, encryption::KeySource& source,
                          const std::string& help) {
  const auto open = [](const FilePath& path) -> absl::StatusOr<encryption::KeySource> {
    ASSIGN_OR_RETURN(const encryption::Keys keys, ReadEncryptionKeys(path));
    if (std::error_code ignored; !is_regular_file(path, ignored)) {
      return encryption::KeySource([keys] { return encryption::Keys(keys); });
    }
    return encryption::KeySource([path] { return ReadEncryptionKeys(path); });
  };
  command.Flag("--encryption-key", ReadFrom<encryption::KeySource>(Path("FILE"), open), source,
               help);
}

void DeclareSecurity(Command& command, client::Security& security) {
  command.Flag("--ca", ReadFrom<std::string>(Path("FILE"), ReadAuthority), security.authority,
               "Use TLS, and trust routers that this CA has signed");
  const auto take_key = [&security](std::string_view path) -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(const client::Security key, ReadKeyFile(path));
    security.secret_key = key.secret_key;
    return key.access_key;
  };
  command.Flag("--key-file", ReadFrom<std::string>(Path("FILE"), take_key), security.access_key,
               "An access key, as `roundel key create` writes it");
  command.Flag("--access-key", KeyText("/,:"), security.access_key, "Or the id of an access key");
  command.Flag("--secret-key", KeyText(""), security.secret_key,
               "Its secret; other users can read a flag, but not ROUNDEL_SECRET_KEY");
}

}  // namespace roundel::cli
