#include <absl/time/time.h>

#include <optional>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "cli/secret_files.h"
#include "router/keyring.h"
#include "router/ops/operations.h"
#include "server/session.h"

namespace roundel::cli {
namespace {

std::vector<std::pair<std::string, v1::Role>> RoleNames() {
  return {{"read-only", v1::ROLE_READ_ONLY},
          {"read-write", v1::ROLE_READ_WRITE},
          {"admin", v1::ROLE_ADMIN},
          {"backup", v1::ROLE_BACKUP}};
}

std::string RoleName(v1::Role role) {
  for (const auto& [name, each] : RoleNames()) {
    if (each == role) return name;
  }
  return "unknown";
}

template <typename In, typename Out>
Task<absl::StatusOr<Out>> RunWithoutRouter(Loop& loop, cluster::Proxy& proxy, In in,
                                           Duration timeout) {
  return router::Run({loop, proxy, loop.Now() + timeout}, std::move(in));
}

// Keys are managed through a router with an admin's key, or at the nodes with their certificate.
struct KeyEndpoint {
  void Declare(Command& command) {
    DeclareRemote(command, remote);
    command.Flag("--seeds", Addresses(), seeds, "Go to these nodes, which takes no access key");
    DeclareCerts(command, tls);
  }

  template <typename In, typename Out>
  absl::StatusOr<Out> Call(absl::StatusOr<Out> (client::Client::*method)(In), In in) const {
    if (seeds.empty()) return Explain((remote.Connect().*method)(std::move(in)));
    server::Session session({.seeds = seeds}, tls);
    return session.Run(RunWithoutRouter<In, Out>, std::move(in), remote.timeout).get();
  }

  Remote remote;
  std::vector<std::string> seeds;
  net::Tls tls;
};

struct CreateKeyFlags {
  v1::Role role = v1::ROLE_UNSPECIFIED;
  std::string prefix;
  std::string name;
  std::optional<std::string> save;
  KeyEndpoint endpoint;
};

absl::Status RegisterKey(const CreateKeyFlags& flags, const router::Credentials& key) {
  v1::CreateKeyRequest request;
  request.set_role(flags.role);
  request.set_prefix(flags.prefix);
  request.set_name(flags.name);
  request.set_id(key.key_id);
  request.set_secret(key.secret);
  return flags.endpoint.Call(&client::Client::CreateKey, std::move(request)).status();
}

// The file is written first, so that no key exists whose secret is lost.
absl::Status CreateSavedKey(const CreateKeyFlags& flags, const std::string& path) {
  if (absl::IsNotFound(server::ReadSmallFile(path).status())) {
    const router::Credentials drawn = router::DrawCredentials();
    RETURN_IF_ERROR(server::WriteSmallFile(path, FormatKeyFile(drawn.key_id, drawn.secret) + "\n",
                                           server::Readers::kOwner));
  }
  ASSIGN_OR_RETURN(const client::Security key, ReadKeyFile(path));
  const absl::Status status = RegisterKey(flags, {key.access_key, key.secret_key});
  if (absl::IsFailedPrecondition(status)) {
    return absl::FailedPreconditionError(
        fmt::format("{}; for a new key, remove {} or --save elsewhere", MessageOf(status), path));
  }
  RETURN_IF_ERROR(status);
  PrintLine(fmt::format("The {} key {} is in {}", RoleName(flags.role), key.access_key, path));
  return absl::OkStatus();
}

absl::Status RunCreateKey(const CreateKeyFlags& flags) {
  if (flags.save) return CreateSavedKey(flags, *flags.save);
  const router::Credentials key = router::DrawCredentials();
  RETURN_IF_ERROR(RegisterKey(flags, key));
  PrintLine(FormatKeyFile(key.key_id, key.secret));
  return absl::OkStatus();
}

std::string KeyDate(int64_t unix_millis) {
  if (unix_millis == 0) return "-";
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromUnixMillis(unix_millis),
                          absl::UTCTimeZone());
}

absl::Status RunListKeys(const KeyEndpoint& endpoint) {
  ASSIGN_OR_RETURN(const v1::ListKeysResponse listed,
                   endpoint.Call(&client::Client::ListKeys, v1::ListKeysRequest()));
  if (listed.keys().empty()) {
    PrintNote("the cluster has no keys");
    return absl::OkStatus();
  }
  std::vector<std::vector<std::string>> rows = {
      {"ID", "ROLE", "TABLES", "CREATED", "REVOKED", "NAME"}};
  for (const v1::AccessKey& key : listed.keys()) {
    rows.push_back({key.id(), RoleName(key.role()), key.prefix() + "*",
                    KeyDate(key.created_unix_millis()), KeyDate(key.revoked_unix_millis()),
                    key.name()});
  }
  PrintColumns(rows);
  return absl::OkStatus();
}

struct RevokeKeyFlags {
  std::string id;
  KeyEndpoint endpoint;
};

absl::Status RunRevokeKey(const RevokeKeyFlags& flags) {
  v1::RevokeKeyRequest request;
  request.set_id(flags.id);
  ASSIGN_OR_RETURN(const v1::RevokeKeyResponse revoked,
                   flags.endpoint.Call(&client::Client::RevokeKey, std::move(request)));
  PrintLine(fmt::format("Revoked {}", revoked.key().id()));
  return absl::OkStatus();
}

void DeclareCreateKey(Command& parent) {
  Command& command = parent.Subcommand(
      "create",
      "Make a key, and print its id and secret\nThe first must be an admin without a prefix. From "
      "then on every request needs a key.",
      R"(
  roundel key create --role admin --save admin.key --seeds 10.0.0.1:7001 --certs certs
  roundel key create --role read-write --prefix shop- --key-file admin.key --ca certs/ca.pem)");
  CreateKeyFlags& flags = command.Runs(RunCreateKey);
  command.Flag("--role", Choice("ROLE", RoleNames()), flags.role, "read-only, read-write or admin",
               Command::Required());
  command.Flag("--prefix", Text("TEXT"), flags.prefix,
               "Only over tables whose names begin with this (default: all)");
  command.Flag("--name", Text("TEXT"), flags.name, "A reminder of whose it is");
  command.Flag("--save", Path("FILE"), flags.save,
               "Keep it here and print no secret; a key that is here already is used");
  flags.endpoint.Declare(command);
}

}  // namespace

void DeclareKeyCommands(Command& root) {
  Command& parent = root.Subcommand("key", "Create, list and revoke access keys");
  DeclareCreateKey(parent);

  Command& list = parent.Subcommand("list", "Show every key, without its secret");
  list.Runs(RunListKeys).Declare(list);

  Command& revoke = parent.Subcommand("revoke", "Have every router refuse a key, for good");
  RevokeKeyFlags& flags = revoke.Runs(RunRevokeKey);
  revoke.Flag("ID", KeyText(""), flags.id, "As `roundel key list` shows it", Command::Required());
  flags.endpoint.Declare(revoke);
}

}  // namespace roundel::cli
