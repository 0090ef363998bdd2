#include <string>
#include <thread>
#include <vector>

#include "backup/folder.h"
#include "base/interruption.h"
#include "base/progress.h"
#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/remote.h"

namespace roundel::cli {
namespace {

using Snapshots = google::protobuf::RepeatedPtrField<v1::BackupDescription>;

struct BackupFlags {
  std::string folder;
  std::vector<std::string> tables;
  Remote remote;
};

absl::Status AskIfActive(client::Client& client, const std::string& name,
                         v1::CreateBackupRequest& request) {
  v1::DescribeTableRequest describe;
  describe.set_table_name(name);
  const auto found = client.DescribeTable(describe);
  if (absl::IsNotFound(found.status())) return absl::OkStatus();
  RETURN_IF_ERROR(Explain(found.status()));
  if (found->table().status() == v1::TABLE_STATUS_ACTIVE) {
    request.add_table_names(name);
  } else {
    PrintNote(fmt::format("{} is left out: it is being restored or deleted", name));
  }
  return absl::OkStatus();
}

absl::Status AskForEveryTable(client::Client& client, v1::CreateBackupRequest& request) {
  v1::ListTablesRequest list;
  do {
    ASSIGN_OR_RETURN(const v1::ListTablesResponse page, Explain(client.ListTables(list)));
    for (const std::string& name : page.table_names()) {
      RETURN_IF_ERROR(AskIfActive(client, name, request));
    }
    list.set_exclusive_start_table_name(page.last_evaluated_table_name());
  } while (!list.exclusive_start_table_name().empty());
  if (request.table_names().empty()) return Invalid("there are no tables to back up");
  return absl::OkStatus();
}

// Temporary backups inside the cluster, which hold the tables still while they are read.
absl::StatusOr<Snapshots> BeginSnapshots(client::Client& client, const BackupFlags& flags) {
  v1::CreateBackupRequest request;
  request.set_backup_name("roundel-backup");
  request.set_temporary(true);
  request.mutable_table_names()->Add(flags.tables.begin(), flags.tables.end());
  if (flags.tables.empty()) RETURN_IF_ERROR(AskForEveryTable(client, request));
  ASSIGN_OR_RETURN(const v1::CreateBackupResponse response, Explain(client.CreateBackup(request)));
  return response.backups();
}

absl::Status AwaitSnapshots(client::Client& client, Snapshots& snapshots) {
  const Progress waiting("taking a snapshot", 0);
  for (v1::BackupDescription& snapshot : snapshots) {
    v1::DescribeBackupRequest request;
    request.set_backup_id(snapshot.backup_id());
    for (;; std::this_thread::sleep_for(100ms)) {
      RETURN_IF_ERROR(InterruptionStatus());
      ASSIGN_OR_RETURN(const auto response, Explain(client.DescribeBackup(request)));
      snapshot = response.backup();
      if (snapshot.status() == v1::BACKUP_STATUS_AVAILABLE) break;
    }
  }
  return absl::OkStatus();
}

absl::Status SaveSnapshot(client::Client& client, const v1::BackupDescription& snapshot,
                          backup::BackupFolderWriter& folder, Progress& progress) {
  ASSIGN_OR_RETURN(backup::ItemFileWriter file, folder.AddItemFile());
  v1::ReadBackupRequest request;
  request.set_backup_id(snapshot.backup_id());
  uint64_t count = 0;
  do {
    RETURN_IF_ERROR(InterruptionStatus());
    ASSIGN_OR_RETURN(const v1::ReadBackupResponse page, Explain(client.ReadBackup(request)));
    for (const v1::Item& item : page.items()) RETURN_IF_ERROR(file.Add(item));
    count += page.items_size();
    progress.Advance(page.items_size(), page.items_size());
    request.set_position(page.next_position());
  } while (!request.position().empty());

  if (count == snapshot.table().item_count()) return file.Finish();
  return absl::DataLossError(fmt::format("the cluster gave {} items of {}, but counts {}", count,
                                         snapshot.table().table_name(),
                                         snapshot.table().item_count()));
}

// Gives a summary.
absl::StatusOr<std::string> SaveSnapshots(client::Client& client, Snapshots& snapshots,
                                          backup::BackupFolderWriter& folder) {
  RETURN_IF_ERROR(AwaitSnapshots(client, snapshots));
  v1::BackupManifest manifest;
  uint64_t total = 0;
  for (const v1::BackupDescription& snapshot : snapshots) {
    manifest.set_created_unix_millis(snapshot.created_unix_millis());
    *manifest.add_tables() = snapshot.table();
    total += snapshot.table().item_count();
  }
  Progress progress("backing up", total);
  for (const v1::BackupDescription& snapshot : snapshots) {
    RETURN_IF_ERROR(SaveSnapshot(client, snapshot, folder, progress));
  }
  RETURN_IF_ERROR(folder.Finish(manifest));
  return fmt::format("{} and {}", Counted(snapshots.size(), "table"), Counted(total, "item"));
}

void DropSnapshots(client::Client& client, const Snapshots& snapshots) {
  for (const v1::BackupDescription& snapshot : snapshots) {
    v1::DeleteBackupRequest request;
    request.set_backup_id(snapshot.backup_id());
    const absl::Status status = Explain(client.DeleteBackup(request).status());
    if (status.ok() || absl::IsNotFound(status)) continue;
    PrintNote(
        fmt::format("the cluster keeps its snapshot for up to 24 hours: {}", MessageOf(status)));
    return;
  }
}

absl::Status RunBackup(const BackupFlags& flags) {
  backup::BackupFolderWriter folder(flags.folder);
  RETURN_IF_ERROR(folder.Begin());
  client::Client client = flags.remote.Connect();
  DeferInterruption();
  ASSIGN_OR_RETURN(Snapshots snapshots, BeginSnapshots(client, flags));
  const absl::StatusOr<std::string> summary = SaveSnapshots(client, snapshots, folder);
  DropSnapshots(client, snapshots);
  RETURN_IF_ERROR(summary.status());
  PrintLine(fmt::format("Backed up {} to {}", *summary, flags.folder));
  return absl::OkStatus();
}

}  // namespace

void DeclareBackupCommand(Command& root) {
  Command& command =
      root.Subcommand("backup",
                      "Copy tables into a folder, while they serve\n"
                      "No transaction is half in the copy, even across tables.",
                      "\n  roundel backup --to backups/monday\n"
                      "  roundel backup --to backups/shop --table orders --table stock");
  BackupFlags& flags = command.Runs(RunBackup);
  command.Flag("--to", Folder(), flags.folder, "A new or empty folder", Command::Required());
  command.Repeatable("--table", Text("NAME"), flags.tables, "A table to copy; by default, all");
  DeclareRemote(command, flags.remote);
}

}  // namespace roundel::cli
