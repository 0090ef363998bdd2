#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backup/destination.h"
#include "backup/take.h"
#include "base/interruption.h"
#include "base/progress.h"
#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/schedule_commands.h"
#include "cli/secret_files.h"
#include "cli/time_syntax.h"
#include "cli/transfer_flags.h"
#include "transfer/plain_json.h"

namespace roundel::cli {
namespace {

struct BackupFlags {
  std::string to;
  backup::BackupOptions options;
  std::optional<Duration> keep;
  encryption::KeySource keys;
  Remote remote;
};

struct BackupListFlags {
  std::string from;
  bool json = false;
  // Only its patience counts.
  Remote remote;
};

std::string ContentsOfBackup(const backup::BackupSummary& taken) {
  const std::string tables = Counted(taken.tables.size(), "table");
  const std::string items = Counted(taken.items, "item");
  if (taken.follows.empty()) return fmt::format("{} and {}", tables, items);
  const std::string changes = Counted(taken.changes, "change");
  if (taken.items == 0) return fmt::format("{} and {}", tables, changes);
  return fmt::format("{}, {} and {}", tables, items, changes);
}

absl::Status RunBackup(const BackupFlags& flags) {
  ASSIGN_OR_RETURN(const std::unique_ptr<transfer::Storage> destination,
                   transfer::OpenStorage(flags.to, StorageOptionsOf(flags.remote)));
  client::Client client = flags.remote.Connect();
  backup::BackupOptions options = flags.options;
  options.keep_going = InterruptionStatus;
  ASSIGN_OR_RETURN(options.key, encryption::NewestKey(flags.keys));
  DeferInterruption();
  ASSIGN_OR_RETURN(const backup::BackupSummary taken,
                   backup::TakeBackup(client, *destination, options));
  if (options.incremental && taken.follows.empty()) {
    PrintNote(
        "this is a full backup; an incremental one needs a recent, whole chain with the same key, "
        "and point-in-time recovery on every table since then");
  }
  PrintLine(
      fmt::format("Backed up {} to {}", ContentsOfBackup(taken), destination->Locate(taken.name)));
  if (!flags.keep) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<std::string> deleted,
                   backup::ApplyRetention(*destination, *flags.keep, InterruptionStatus));
  if (!deleted.empty()) PrintLine("Deleted " + Counted(deleted.size(), "older backup"));
  return absl::OkStatus();
}

const char* StateOfBackup(const backup::BackupSummary& listed) {
  if (listed.state == backup::BackupSummary::State::kGood) return "good";
  return listed.state == backup::BackupSummary::State::kUnfinished ? "unfinished" : "damaged";
}

// Without a manifest there are no tables, and nothing is known.
const char* KindOfBackup(const backup::BackupSummary& listed) {
  if (listed.tables.empty()) return "unknown";
  return listed.follows.empty() ? "full" : "incremental";
}

std::string BackupToJson(const backup::BackupSummary& listed) {
  std::string tables;
  for (const std::string& table : listed.tables) {
    tables += (tables.empty() ? "" : ",") + transfer::JsonString(table);
  }
  return fmt::format(
      R"({{"name":"{}","time":"{}","state":"{}","problem":{},"kind":"{}","follows":"{}",)"
      R"("tables":[{}],"items":{},"changes":{},"bytes":{},"encryption_key":{}}})",
      listed.name, cluster::StampToText(listed.time_unix_micros), StateOfBackup(listed),
      transfer::JsonString(listed.problem), KindOfBackup(listed), listed.follows, tables,
      listed.items, listed.changes, listed.bytes,
      listed.encryption_key.empty() ? "null" : transfer::JsonString(listed.encryption_key));
}

absl::Status RunBackupList(const BackupListFlags& flags) {
  ASSIGN_OR_RETURN(const std::unique_ptr<transfer::Storage> destination,
                   transfer::OpenStorage(flags.from, StorageOptionsOf(flags.remote)));
  ASSIGN_OR_RETURN(const std::vector<backup::BackupSummary> backups,
                   backup::ListBackups(*destination));
  if (backups.empty()) return Invalid("{} holds no backup", destination->Locate(""));
  if (flags.json) {
    for (const backup::BackupSummary& listed : backups) PrintLine(BackupToJson(listed));
    return absl::OkStatus();
  }
  std::vector<std::vector<std::string>> rows = {
      {"NAME", "KIND", "TABLES", "ITEMS", "CHANGES", "SIZE", "KEY", "STATE"}};
  for (const backup::BackupSummary& listed : backups) {
    rows.push_back({listed.name.empty() ? "." : listed.name, KindOfBackup(listed),
                    std::to_string(listed.tables.size()), std::to_string(listed.items),
                    std::to_string(listed.changes),
                    fmt::format("{:.1f} MiB", static_cast<double>(listed.bytes) / (1 << 20)),
                    listed.encryption_key.empty() ? "-" : listed.encryption_key,
                    StateOfBackup(listed) + (listed.problem.empty() ? "" : ": " + listed.problem)});
  }
  PrintColumns(rows);
  return absl::OkStatus();
}

void DeclareBackupList(Command& parent) {
  Command& list = parent.Subcommand("list",
                                    "Show the backups in a folder or in S3, oldest first\n"
                                    "This needs no cluster.",
                                    "\n  roundel backup list --from s3://backups/shop");
  BackupListFlags& flags = list.Runs(RunBackupList);
  list.Flag("--from", Location(), flags.from, "A folder or s3://BUCKET/PREFIX",
            Command::Required());
  list.Switch("--json", flags.json, "Print a line of JSON for each");
  list.Flag("--timeout", Timeout(client::kLongestTimeout), flags.remote.timeout,
            "For each request, with its retries", Command::Default("10"));
}

}  // namespace

void DeclareBackupCommand(Command& root) {
  Command& command =
      root.Subcommand("backup",
                      "Copy tables into a folder or to S3, while they serve\n"
                      "No transaction is half in the copy, even across tables.",
                      "\n  roundel backup --to backups --table orders --table stock\n"
                      "  roundel backup --to s3://backups/shop --incremental --keep 30d");
  BackupFlags& flags = command.Runs(RunBackup);
  command.Flag("--to", Location(), flags.to,
               "A folder or s3://BUCKET/PREFIX that is empty or has earlier backups",
               Command::Required());
  command.Repeatable("--table", Text("NAME"), flags.options.tables,
                     "A table to copy; by default, all");
  command.Switch("--incremental", flags.options.incremental,
                 "Copy only what has changed since the newest backup there");
  command.Flag("--keep", Period(), flags.keep,
               "Then delete the backups there that are older than this, such as 30d");
  command.Switch("--resume", flags.options.resume,
                 "Finish a backup that was cut short, and leave this one if it is");
  command.Flag("--segment-size", ByteCount(1), flags.options.segment_bytes,
               "How much of a table goes into one object", Command::Default("64MiB"));
  DeclareEncryptionKey(command, flags.keys, "Encrypt the items with the newest key of this file");
  DeclareRemote(command, flags.remote);
  DeclareBackupList(command);
  DeclareScheduleCommands(command);
}

}  // namespace roundel::cli
