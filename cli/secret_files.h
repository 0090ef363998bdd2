// The files that hold certificates and keys, and the flags that name them.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <functional>
#include <string>

#include "cli/command.h"
#include "client/security.h"
#include "encryption/key.h"
#include "net/tls.h"
#include "server/small_file.h"

namespace roundel::cli {

// A certificate and its key, checked against each other and against `authority` if there is one.
absl::StatusOr<net::Tls> ReadTls(const std::filesystem::path& certificate,
                                 const std::filesystem::path& key, std::string authority = "");

// What `read` gives now, with `read` as its source.
absl::StatusOr<net::Tls> ReadRenewableTls(std::function<absl::StatusOr<net::Tls>()> read);

// --certs, which gives the cluster's certificate from a folder that `roundel certs` wrote.
void DeclareCerts(Command& command, net::Tls& cluster, std::filesystem::path* folder = nullptr);

// The error does not repeat the text, which may be a secret.
Syntax<std::string> KeyText(std::string_view forbidden);

// A key file has the lines ROUNDEL_ACCESS_KEY=... and ROUNDEL_SECRET_KEY=...
std::string FormatKeyFile(const std::string& access_key, const std::string& secret_key);
absl::StatusOr<client::Security> ReadKeyFile(const std::filesystem::path& path);

absl::StatusOr<encryption::Keys> ReadEncryptionKeys(const std::filesystem::path& path);
// --encryption-key. The source reads the file anew each time, unless that is a pipe.
void DeclareEncryptionKey(Command& command, encryption::KeySource& source, const std::string& help);

// --ca, --key-file, --access-key and --secret-key, which override the file.
void DeclareSecurity(Command& command, client::Security& security);

}  // namespace roundel::cli
