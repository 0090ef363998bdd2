#include <absl/time/clock.h>

#include <algorithm>
#include <optional>

#include "base/terminal.h"
#include "base/time_text.h"
#include "cli/commands.h"
#include "cli/policy_commands.h"
#include "cli/remote.h"
#include "cli/secret_files.h"
#include "cli/time_syntax.h"
#include "router/access/keyring.h"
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
  return role == v1::ROLE_UNSPECIFIED ? "policy" : "unknown";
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
  std::string policy;
  std::optional<Duration> lifetime;
  std::optional<std::string> save;
  KeyEndpoint endpoint;
};

absl::Status RegisterKey(const CreateKeyFlags& flags, const router::Credentials& key) {
  v1::CreateKeyRequest request;
  request.set_role(flags.role);
  request.set_prefix(flags.prefix);
  request.set_name(flags.name);
  request.set_policy(flags.policy);
  if (flags.lifetime) {
    request.set_expires_unix_millis(
        absl::ToUnixMillis(absl::Now() + absl::FromChrono(*flags.lifetime)));
  }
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
  if ((flags.role == v1::ROLE_UNSPECIFIED) == flags.policy.empty()) {
    return Invalid("give either --role or --policy");
  }
  if (flags.save) return CreateSavedKey(flags, *flags.save);
  const router::Credentials key = router::DrawCredentials();
  RETURN_IF_ERROR(RegisterKey(flags, key));
  PrintLine(FormatKeyFile(key.key_id, key.secret));
  return absl::OkStatus();
}

std::string KeyDate(int64_t unix_millis) {
  if (unix_millis == 0) return "-";
  return TimeToText(absl::FromUnixMillis(unix_millis), Precision::kSeconds);
}

absl::Status RunListKeys(const KeyEndpoint& endpoint) {
  ASSIGN_OR_RETURN(const v1::ListKeysResponse listed,
                   endpoint.Call(&client::Client::ListKeys, v1::ListKeysRequest()));
  if (listed.keys().empty()) {
    PrintNote("the cluster has no keys");
    return absl::OkStatus();
  }
  std::vector<std::vector<std::string>> rows = {
      {"ID", "ROLE", "TABLES", "CREATED", "REVOKED", "EXPIRES", "USED", "NAME"}};
  for (const v1::AccessKey& key : listed.keys()) {
    rows.push_back({key.id(), RoleName(key.role()),
                    key.role() == v1::ROLE_UNSPECIFIED ? "-" : key.prefix() + "*",
                    KeyDate(key.created_unix_millis()), KeyDate(key.revoked_unix_millis()),
                    KeyDate(key.expires_unix_millis()), KeyDate(key.last_used_unix_millis()),
                    key.name()});
  }
  PrintColumns(rows);
  return absl::OkStatus();
}

struct OneKeyFlags {
  std::string id;
  KeyEndpoint endpoint;
};

absl::Status RunRevokeKey(const OneKeyFlags& flags) {
  v1::RevokeKeyRequest request;
  request.set_id(flags.id);
  ASSIGN_OR_RETURN(const v1::RevokeKeyResponse revoked,
                   flags.endpoint.Call(&client::Client::RevokeKey, std::move(request)));
  PrintLine(fmt::format("Revoked {}", revoked.key().id()));
  return absl::OkStatus();
}

absl::Status RunKeyPolicy(const OneKeyFlags& flags) {
  ASSIGN_OR_RETURN(const v1::ListKeysResponse listed,
                   flags.endpoint.Call(&client::Client::ListKeys, v1::ListKeysRequest()));
  const auto key = std::ranges::find(listed.keys(), flags.id, &v1::AccessKey::id);
  if (key == listed.keys().end()) return absl::NotFoundError("no key has this id");
  if (key->policy().empty())
    return absl::NotFoundError("the key has a role, or is no longer valid");
  PrintPolicy(key->policy());
  return absl::OkStatus();
}

void DeclareOneKey(Command& command, absl::Status (*run)(const OneKeyFlags&)) {
  OneKeyFlags& flags = command.Runs(run);
  command.Flag("ID", KeyText(""), flags.id, "As `roundel key list` shows it", Command::Required());
  flags.endpoint.Declare(command);
}

void DeclareCreateKey(Command& parent) {
  Command& command = parent.Subcommand(
      "create",
      "Make a key, and print its id and secret\nThe first must be an admin without a prefix. From "
      "then on every request needs a key.",
      R"(
  roundel key create --role admin --save admin.key --seeds 10.0.0.1:7001 --certs certs
  roundel key create --role read-write --prefix shop- --key-file admin.key --ca certs/ca.pem
  roundel key create --policy tenant.json --name acme --expires-in 90d --save acme.key)");
  CreateKeyFlags& flags = command.Runs(RunCreateKey);
  command.Flag("--role", Choice("ROLE", RoleNames()), flags.role,
               "read-only, read-write, admin or backup");
  command.Flag("--prefix", Text("TEXT"), flags.prefix,
               "Only over tables whose names begin with this (default: all)");
  command.Flag("--policy", PolicyFile(policy::Holder::kKey), flags.policy,
               "In place of those two: an IAM policy document");
  command.Flag("--name", Text("TEXT"), flags.name, "Whose it is; policies know it as aws:username");
  command.Flag("--expires-in", Period(), flags.lifetime, "Refuse it after this long, such as 90d");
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

  DeclareOneKey(parent.Subcommand("policy", "Print a key's policy"), RunKeyPolicy);
  DeclareOneKey(parent.Subcommand("revoke", "Have every router refuse a key, for good"),
                RunRevokeKey);
}

}  // namespace roundel::cli
