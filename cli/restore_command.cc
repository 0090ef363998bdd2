#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "backup/folder.h"
#include "backup/restore.h"
#include "base/interruption.h"
#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/remote.h"

namespace roundel::cli {
namespace {

// Under the names that they will have, by their places in the manifest.
using ChosenTables = std::map<int, v1::TableDescription>;

struct RestoreFlags {
  std::string folder;
  std::vector<std::string> tables;
  std::string prefix;
  bool check = false;
  Remote remote;
};

absl::StatusOr<ChosenTables> ChooseTables(const v1::BackupManifest& manifest,
                                          const RestoreFlags& flags) {
  for (const std::string& name : flags.tables) {
    if (std::ranges::count(manifest.tables(), name, &v1::TableDescription::table_name) == 0) {
      return Invalid("the backup has no table {}", name);
    }
  }
  ChosenTables chosen;
  for (int i = 0; i < manifest.tables_size(); ++i) {
    const std::string& name = manifest.tables(i).table_name();
    if (!flags.tables.empty() && std::ranges::count(flags.tables, name) == 0) continue;
    (chosen[i] = manifest.tables(i)).set_table_name(flags.prefix + name);
  }
  return chosen;
}

uint64_t ItemsIn(const ChosenTables& tables) {
  uint64_t items = 0;
  for (const auto& [place, table] : tables) items += table.item_count();
  return items;
}

absl::Status CheckNamesAreFree(client::Client& client, const ChosenTables& tables) {
  for (const auto& [place, table] : tables) {
    v1::DescribeTableRequest request;
    request.set_table_name(table.table_name());
    const absl::Status status = client.DescribeTable(request).status();
    if (absl::IsNotFound(status)) continue;
    RETURN_IF_ERROR(Explain(status));
    return Invalid("the table {} exists; delete it, or give the restored ones a --prefix",
                   table.table_name());
  }
  return absl::OkStatus();
}

// Notes each table in `made` as it goes.
absl::Status MakeTables(client::Client& client, const std::string& folder,
                        const ChosenTables& tables, std::vector<std::string>& made) {
  for (const auto& [place, table] : tables) {
    RETURN_IF_ERROR(backup::CreateBareTable(client, table));
    made.push_back(table.table_name());
  }
  Progress progress("restoring", ItemsIn(tables));
  for (const auto& [place, table] : tables) {
    ASSIGN_OR_RETURN(backup::ItemFileReader items, backup::OpenItemsOfTable(folder, place));
    RETURN_IF_ERROR(backup::LoadItems(client, table.table_name(), items, progress));
    RETURN_IF_ERROR(backup::AddRatesAndIndexes(client, table));
  }
  return absl::OkStatus();
}

absl::Status CompleteTables(client::Client& client, const ChosenTables& tables) {
  const Progress waiting("filling indexes", 0);
  for (const auto& [place, table] : tables) {
    RETURN_IF_ERROR(backup::AwaitFilledIndexes(client, table.table_name()));
  }
  for (const auto& [place, table] : tables) RETURN_IF_ERROR(backup::AddLastSettings(client, table));
  return absl::OkStatus();
}

// So that half a table is not taken for a whole one.
void UnmakeTables(client::Client& client, const std::vector<std::string>& made) {
  for (const std::string& name : made) {
    v1::UpdateTableRequest unprotect;
    unprotect.set_table_name(name);
    unprotect.set_deletion_protection(false);
    client.UpdateTable(unprotect).IgnoreError();  // The deletion reports what matters.
    v1::DeleteTableRequest request;
    request.set_table_name(name);
    const absl::Status status = client.DeleteTable(request).status();
    if (status.ok() || absl::IsNotFound(status)) continue;
    PrintNote(fmt::format("the table {} is unfinished, and could not be deleted: {}", name,
                          MessageOf(status)));
  }
}

absl::Status RestoreTables(const RestoreFlags& flags, const ChosenTables& tables) {
  client::Client client = flags.remote.Connect();
  RETURN_IF_ERROR(CheckNamesAreFree(client, tables));
  DeferInterruption();
  std::vector<std::string> made;
  absl::Status status = MakeTables(client, flags.folder, tables, made);
  if (status.ok()) status = CompleteTables(client, tables);
  if (!status.ok()) UnmakeTables(client, made);
  return status;
}

absl::Status RunRestore(const RestoreFlags& flags) {
  ASSIGN_OR_RETURN(const v1::BackupManifest manifest, backup::CheckBackupFolder(flags.folder));
  ASSIGN_OR_RETURN(const ChosenTables tables, ChooseTables(manifest, flags));
  if (!flags.check) RETURN_IF_ERROR(RestoreTables(flags, tables));
  PrintLine(fmt::format("{} {} and {} from {}", flags.check ? "Checked" : "Restored",
                        Counted(tables.size(), "table"), Counted(ItemsIn(tables), "item"),
                        flags.folder));
  return absl::OkStatus();
}

}  // namespace

void DeclareRestoreCommand(Command& root) {
  Command& command =
      root.Subcommand("restore",
                      "Make tables again from a folder that `roundel backup` wrote\n"
                      "A damaged or unfinished backup is refused before anything changes.",
                      "\n  roundel restore --from backups/monday\n"
                      "  roundel restore --from backups/monday --table orders --prefix monday.");
  RestoreFlags& flags = command.Runs(RunRestore);
  command.Flag("--from", Folder(), flags.folder, "The backup", Command::Required());
  command.Repeatable("--table", Text("NAME"), flags.tables, "A table to restore; by default, all");
  command.Flag("--prefix", Text("TEXT"), flags.prefix, "Goes before the name of each table");
  command.Switch("--check", flags.check, "Only check the files, which needs no cluster");
  DeclareRemote(command, flags.remote);
}

}  // namespace roundel::cli
