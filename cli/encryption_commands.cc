#include <absl/strings/str_join.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "cli/secret_files.h"
#include "encryption/key.h"

namespace roundel::cli {
namespace {

struct EncryptionFlags {
  std::string file;
  Remote remote;
};

absl::Status ReplaceKeys(const std::string& file, const encryption::Keys& keys) {
  // The file itself, if this is a link to it.
  std::error_code ignored;  // Writing tells why.
  return server::WriteSmallFile(std::filesystem::canonical(file, ignored),
                                encryption::FormatKeys(keys), server::Readers::kAsBefore);
}

absl::Status RunNewKey(const EncryptionFlags& flags) {
  if (std::error_code ignored; exists(std::filesystem::symlink_status(flags.file, ignored))) {
    return Invalid(
        "{0} exists, and data may depend on it; `roundel encryption rotate {0}` adds a key",
        flags.file);
  }
  const encryption::Key key = encryption::Key::Random();
  RETURN_IF_ERROR(
      server::WriteSmallFile(flags.file, encryption::FormatKeys({key}), server::Readers::kOwner));
  PrintLine(fmt::format(
      "Wrote the key {} to {}. Keep a copy in a safe place: without it the data is lost",
      key.fingerprint(), flags.file));
  return absl::OkStatus();
}

absl::Status RunRotate(const EncryptionFlags& flags) {
  ASSIGN_OR_RETURN(encryption::Keys keys, ReadEncryptionKeys(flags.file));
  if (keys.size() == encryption::kMostKeys) {
    return Invalid("{0} is full, with {1} keys; run `roundel encryption retire {0}` first",
                   flags.file, keys.size());
  }
  keys.insert(keys.begin(), encryption::Key::Random());
  RETURN_IF_ERROR(ReplaceKeys(flags.file, keys));
  PrintLine(fmt::format(
      "Added the key {0} to {1}. Give every node this file, and then run `roundel encryption "
      "retire {1}`",
      keys.front().fingerprint(), flags.file));
  return absl::OkStatus();
}

// A node that has the key of another file is no concern of this one.
absl::Status CheckNodesHaveNewest(const v1::DescribeClusterResponse& cluster,
                                  const encryption::Keys& keys, const std::string& file) {
  const std::string newest = keys.front().fingerprint();
  bool used = false;
  std::vector<std::string> behind;
  for (const v1::NodeStatus& node : cluster.nodes()) {
    const auto is_in_file = [&keys](const std::string& fingerprint) {
      return encryption::FindKey(keys, fingerprint).has_value();
    };
    if (std::ranges::none_of(node.encryption_keys(), is_in_file)) continue;
    used = true;
    if (std::ranges::count(node.encryption_keys(), newest) == 0) behind.push_back(node.address());
  }
  if (!used) return Invalid("no node of this cluster has a key of {}; check --endpoint", file);
  if (behind.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format(
      "the key {} has yet to reach {}; see that each is running and has this {}, and try again",
      newest, absl::StrJoin(behind, ", "), file));
}

absl::Status RunRetire(const EncryptionFlags& flags) {
  ASSIGN_OR_RETURN(const encryption::Keys keys, ReadEncryptionKeys(flags.file));
  if (keys.size() == 1) {
    PrintLine(fmt::format("{} has only the key {}", flags.file, keys.front().fingerprint()));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const auto cluster, Explain(flags.remote.Connect().DescribeCluster()));
  RETURN_IF_ERROR(CheckNodesHaveNewest(cluster, keys, flags.file));

  const encryption::Keys old(keys.begin() + 1, keys.end());
  const std::string kept = fmt::format("{}.retired-{}", flags.file, old.front().fingerprint());
  // The file is there already if a rotation was undone, and may have keys that are nowhere else.
  absl::StatusOr<encryption::Keys> retired = ReadEncryptionKeys(kept);
  if (absl::IsNotFound(retired.status())) retired = encryption::Keys();
  RETURN_IF_ERROR(retired.status());
  for (const encryption::Key& key : old) {
    if (!encryption::FindKey(*retired, key.fingerprint())) retired->push_back(key);
  }
  RETURN_IF_ERROR(
      server::WriteSmallFile(kept, encryption::FormatKeys(*retired), server::Readers::kOwner));
  RETURN_IF_ERROR(ReplaceKeys(flags.file, {keys.front()}));
  PrintLine(fmt::format(
      "Moved the key {} to {}; keep that while a backup needs it. Give every node {} again",
      absl::StrJoin(encryption::FingerprintsOf(old), " and "), kept, flags.file));
  return absl::OkStatus();
}

EncryptionFlags& DeclareKeyFile(Command& command, absl::Status (*run)(const EncryptionFlags&)) {
  EncryptionFlags& flags = command.Runs(run);
  command.Flag("FILE", Path("FILE"), flags.file, "The file for --encryption-key",
               Command::Required());
  return flags;
}

}  // namespace

void DeclareEncryptionCommands(Command& root) {
  Command& group =
      root.Subcommand("encryption", "Make and rotate the keys that encrypt data at rest",
                      R"(
  roundel encryption new-key data.key
  roundel dev --encryption-key data.key)");
  DeclareKeyFile(group.Subcommand("new-key", "Make a file with a new key"), RunNewKey);
  DeclareKeyFile(group.Subcommand("rotate",
                                  "Add a new key to the file\nRunning nodes take it up within a "
                                  "second. The older keys work until they are retired."),
                 RunRotate);
  Command& retire = group.Subcommand("retire",
                                     "Move all but the newest key out of the file\nIt refuses "
                                     "while a node still needs one of them.");
  DeclareRemote(retire, DeclareKeyFile(retire, RunRetire).remote);
}

}  // namespace roundel::cli
