#include <memory>
#include <string>
#include <vector>

#include "backup/chain.h"
#include "backup/manifest.h"
#include "backup/restore.h"
#include "base/interruption.h"
#include "base/progress.h"
#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/secret_files.h"
#include "cli/transfer_flags.h"

namespace roundel::cli {
namespace {

struct RestoreFlags {
  std::string from;
  std::vector<std::string> tables;
  std::string prefix;
  bool check = false;
  encryption::KeySource keys;
  bool allow_unencrypted = false;
  Remote remote;
};

struct BackupLocation {
  std::string destination;
  // Empty for the newest.
  std::string backup;
};

// An incremental backup needs the others that are beside it.
BackupLocation SplitBackupLocation(const std::string& location) {
  const std::string whole = location.substr(0, location.find_last_not_of('/') + 1);
  const size_t start = whole.rfind('/') + 1;
  const std::string before = whole.substr(0, start);
  if (!backup::IsBackupName(whole.substr(start)) || before == "s3://") return {location};
  return {before.empty() ? "." : before, whole.substr(start)};
}

std::string SummaryOfRestore(const std::vector<backup::SavedTable>& tables) {
  const backup::RecordCounts counts = backup::CountRecords(tables);
  const std::string items = Counted(counts.items, "item");
  if (counts.changes == 0) return fmt::format("{} and {}", Counted(tables.size(), "table"), items);
  return fmt::format("{}, {} and {}", Counted(tables.size(), "table"), items,
                     Counted(counts.changes, "later change"));
}

absl::Status RunRestore(const RestoreFlags& flags) {
  BackupLocation from = SplitBackupLocation(flags.from);
  ASSIGN_OR_RETURN(const std::unique_ptr<transfer::Storage> destination,
                   transfer::OpenStorage(from.destination, StorageOptionsOf(flags.remote)));
  if (from.backup.empty()) {
    ASSIGN_OR_RETURN(from.backup, backup::NewestBackupIn(*destination));
  }
  ASSIGN_OR_RETURN(const encryption::Keys keys, encryption::KeysOf(flags.keys));
  ASSIGN_OR_RETURN(std::vector<backup::SavedTable> tables,
                   backup::FindSavedTables(*destination, from.backup, flags.tables, keys));
  for (backup::SavedTable& table : tables) {
    table.description.set_table_name(flags.prefix + table.description.table_name());
    if (flags.allow_unencrypted) table.description.clear_encryption();
  }
  if (flags.check) {
    RETURN_IF_ERROR(backup::CheckObjects(*destination, tables));
  } else {
    client::Client client = flags.remote.Connect();
    RETURN_IF_ERROR(backup::CheckNamesAreFree(client, tables));
    RETURN_IF_ERROR(backup::CheckObjects(*destination, tables));
    DeferInterruption();
    RETURN_IF_ERROR(backup::RestoreTables(client, *destination, tables));
  }
  PrintLine(fmt::format("{} {} from {}", flags.check ? "Checked" : "Restored",
                        SummaryOfRestore(tables), destination->Locate(from.backup)));
  return absl::OkStatus();
}

}  // namespace

void DeclareRestoreCommand(Command& root) {
  Command& command =
      root.Subcommand("restore",
                      "Make tables again from a backup in a folder or in S3\n"
                      "A damaged or unfinished backup is refused before anything changes.",
                      "\n  roundel restore --from s3://backups/shop\n"
                      "  roundel restore --from backups/20270104T020000.412000Z --table orders "
                      "--prefix monday.");
  RestoreFlags& flags = command.Runs(RunRestore);
  command.Flag("--from", Location(), flags.from,
               "A folder or s3://BUCKET/PREFIX, for its newest backup; add /NAME for another",
               Command::Required());
  command.Repeatable("--table", Text("NAME"), flags.tables, "A table to restore; by default, all");
  command.Flag("--prefix", Text("TEXT"), flags.prefix, "Goes before the name of each table");
  command.Switch("--check", flags.check, "Only check the backup, which needs no cluster");
  DeclareEncryptionKey(command, flags.keys, "The file with the key of an encrypted backup");
  command.Switch("--allow-unencrypted", flags.allow_unencrypted,
                 "Restore tables that require encryption as ones that do not");
  DeclareRemote(command, flags.remote);
}

}  // namespace roundel::cli
