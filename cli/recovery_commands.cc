#include <absl/strings/escaping.h>

#include <algorithm>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/item_flags.h"
#include "cli/item_table.h"
#include "cli/table_syntax.h"
#include "cli/time_syntax.h"

namespace roundel::cli {
namespace {

using cluster::StampToText;

struct RestoreToTimeFlags {
  std::string source;
  std::string target;
  std::optional<cluster::Stamp> time;
  Rates rates;
  bool on_demand = false;
  std::vector<std::string> kept_indexes;
  bool indexes = true;
  Remote remote;
};

struct RewindFlags {
  std::vector<std::string> tables;
  cluster::Stamp time = 0;
  std::optional<std::string> key;
  bool yes = false;
  Remote remote;
};

struct HistoryFlags {
  std::string table;
  v1::Item key;
  std::optional<uint64_t> limit;
  bool json = false;
  Remote remote;
};

absl::StatusOr<v1::TableDescription> Described(client::Client& client, const std::string& name) {
  v1::DescribeTableRequest request;
  request.set_table_name(name);
  ASSIGN_OR_RETURN(const auto response, Explain(client.DescribeTable(request)));
  return response.table();
}

// The cluster goes on with the work whatever becomes of this command.
absl::StatusOr<v1::TableDescription> AwaitTable(client::Client& client,
                                                v1::TableDescription table) {
  const auto busy = [&] {
    return table.status() == v1::TABLE_STATUS_CREATING || table.has_rewind();
  };
  for (Duration pause = 10ms; busy(); pause = std::min<Duration>(2 * pause, 1s)) {
    std::this_thread::sleep_for(pause);
    absl::StatusOr<v1::TableDescription> latest = Described(client, table.table_name());
    if (!latest.ok()) {
      return WithContext(latest.status(), "the work has begun, but its end was not seen");
    }
    table = *std::move(latest);
  }
  return table;
}

// Applications often make their tables again as they start, and the new one is then empty.
absl::Status NoteDeletedNamesake(client::Client& client, const std::string& name) {
  if (!Described(client, name).ok()) return absl::OkStatus();
  v1::ListBackupsRequest request;
  request.set_table_name(name);
  int64_t deleted_unix_millis = 0;
  do {
    ASSIGN_OR_RETURN(const auto page, Explain(client.ListBackups(request)));
    for (const v1::BackupDescription& backup : page.backups()) {
      if (!backup.backup_name().ends_with("$DeletedTableBackup")) continue;
      deleted_unix_millis = std::max(deleted_unix_millis, backup.created_unix_millis());
    }
    request.set_exclusive_start_backup_id(page.last_evaluated_backup_id());
  } while (!request.exclusive_start_backup_id().empty());
  if (deleted_unix_millis != 0) {
    PrintNote(fmt::format("this takes the present {}; for the one that was deleted, add --to {}",
                          name, StampToText(1000 * deleted_unix_millis)));
  }
  return absl::OkStatus();
}

absl::Status RunRestoreToTime(const RestoreToTimeFlags& flags) {
  v1::RestoreTableToPointInTimeRequest request;
  request.set_source_table_name(flags.source);
  request.set_target_table_name(flags.target);
  if (flags.time) request.set_time_unix_micros(*flags.time);
  if (flags.on_demand || flags.rates.any()) {
    *request.mutable_throughput() = flags.rates.Over(
        {}, flags.on_demand ? v1::BILLING_MODE_ON_DEMAND : v1::BILLING_MODE_PROVISIONED);
  }
  if (!flags.indexes && !flags.kept_indexes.empty()) {
    return Invalid("give --keep-index or --no-indexes, not both");
  }
  if (!flags.indexes) request.mutable_keep_indexes();
  for (const std::string& name : flags.kept_indexes) {
    request.mutable_keep_indexes()->add_index_names(name);
  }
  client::Client client = flags.remote.Connect();
  if (!flags.time) RETURN_IF_ERROR(NoteDeletedNamesake(client, flags.source));
  ASSIGN_OR_RETURN(const auto response, Explain(client.RestoreTableToPointInTime(request)));
  RETURN_IF_ERROR(AwaitTable(client, response.table()).status());
  PrintLine(
      fmt::format("Restored {} as {}, {}", flags.source, flags.target,
                  flags.time ? "as it was at " + StampToText(*flags.time) : "as it last was"));
  return absl::OkStatus();
}

// Takes a JSON object with the partition key, or only its value.
absl::StatusOr<v1::Value> PartitionKeyOf(const std::string& text, const v1::KeyAttribute& key) {
  v1::Value value;
  if (text.starts_with('{')) {
    ASSIGN_OR_RETURN(const v1::Item item, transfer::ItemFromJson(text));
    if (item.attributes_size() != 1 || !item.attributes().contains(key.name())) {
      return Invalid("--key must have the partition key, {}, and nothing else", key.name());
    }
    value = item.attributes().at(key.name());
  } else if (key.type() == v1::KEY_TYPE_STRING) {
    value.set_s(text);
  } else if (key.type() == v1::KEY_TYPE_NUMBER) {
    value.set_n(text);
  } else if (!absl::Base64Unescape(text, value.mutable_b())) {
    return Invalid("the partition key {} is binary, so --key must be base64", key.name());
  }
  return value;
}

absl::Status PrintPreview(client::Client& client, const v1::RewindTablesRequest& rewind) {
  std::vector<std::vector<std::string>> rows{{"TABLE", "CHANGED BACK", "BROUGHT BACK", "DELETED",
                                              "EXPIRED AT ONCE", "LEFT OUT OF AN INDEX"}};
  for (const std::string& table : rewind.table_names()) {
    v1::PreviewRewindRequest request;
    request.set_table_name(table);
    request.set_time_unix_micros(rewind.time_unix_micros());
    if (rewind.has_partition_key()) *request.mutable_partition_key() = rewind.partition_key();
    std::vector<uint64_t> sums(rows.front().size() - 1);
    do {
      ASSIGN_OR_RETURN(const auto page, Explain(client.PreviewRewind(request)));
      const std::vector<uint64_t> counts{page.changed(), page.revived(), page.deleted(),
                                         page.expired(), page.unindexed()};
      std::ranges::transform(sums, counts, sums.begin(), std::plus());
      request.set_position(page.next_position());
    } while (!request.position().empty());
    rows.push_back({table});
    for (const uint64_t sum : sums) rows.back().push_back(std::to_string(sum));
  }
  PrintLine(
      fmt::format("Items that a rewind to {} affects:", StampToText(rewind.time_unix_micros())));
  PrintColumns(rows);
  return OutputStatus();
}

absl::Status RunRewind(const RewindFlags& flags) {
  if (flags.tables.empty()) return Invalid("name a table to rewind");
  client::Client client = flags.remote.Connect();
  v1::RewindTablesRequest request;
  request.mutable_table_names()->Add(flags.tables.begin(), flags.tables.end());
  request.set_time_unix_micros(flags.time);
  if (flags.key) {
    ASSIGN_OR_RETURN(const v1::TableDescription first, Described(client, flags.tables.front()));
    ASSIGN_OR_RETURN(*request.mutable_partition_key(),
                     PartitionKeyOf(*flags.key, first.partition_key()));
  }
  RETURN_IF_ERROR(PrintPreview(client, request));
  if (!flags.yes) {
    PrintLine(fmt::format("Nothing was changed. To rewind, repeat this with --to {} --yes",
                          StampToText(flags.time)));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const auto response, Explain(client.RewindTables(request)));
  ASSIGN_OR_RETURN(const v1::TableDescription done, AwaitTable(client, response.tables(0)));
  PrintLine(fmt::format("Rewound. To undo that, repeat this command with --to {}",
                        StampToText(done.recovery_window().before_rewind_unix_micros())));
  return absl::OkStatus();
}

std::string VersionToLine(const v1::ItemVersion& version, bool json) {
  const bool dated = version.since_unix_micros() != 0;
  const std::string since = StampToText(version.since_unix_micros());
  const std::string item = transfer::ItemToJson(version.item());
  if (json) {
    return fmt::format(R"({{"since":{},"item":{}}})", dated ? transfer::JsonString(since) : "null",
                       version.has_item() ? item : "null");
  }
  return fmt::format("{:27}  {}", dated ? since : "before that",
                     version.has_item() ? WithControlsEscaped(item) : "absent");
}

absl::Status RunHistory(const HistoryFlags& flags) {
  client::Client client = flags.remote.Connect();
  v1::ListItemVersionsRequest request;
  request.set_table_name(flags.table);
  *request.mutable_key() = flags.key;
  uint64_t printed = 0;
  do {
    ASSIGN_OR_RETURN(const auto page, Explain(client.ListItemVersions(request)));
    for (const v1::ItemVersion& version : page.versions()) {
      PrintLine(VersionToLine(version, flags.json));
      if (++printed == flags.limit) return OutputStatus();
    }
    RETURN_IF_ERROR(OutputStatus());
    request.set_before_unix_micros(page.next_before_unix_micros());
  } while (request.before_unix_micros() != 0);
  return absl::OkStatus();
}

}  // namespace

void DeclareTableRecoveryCommands(Command& table) {
  Command& restore = table.Subcommand(
      "restore", "Make a new table of one as it was\nThe source may have been deleted since.", R"(
  roundel table restore orders orders_before --to '10m ago')");
  RestoreToTimeFlags& flags = restore.Runs(RunRestoreToTime);
  restore.Flag("SOURCE", Text(""), flags.source, "A table with recovery", Command::Required());
  restore.Flag("TARGET", Text(""), flags.target, "The new table's name", Command::Required());
  restore.Flag("--to", Moment(), flags.time, "A timestamp, or '10m ago'; by default the latest");
  restore.Flag("--read-units", Integer<uint64_t>(), flags.rates.read_units,
               "As for `table create`");
  restore.Flag("--write-units", Integer<uint64_t>(), flags.rates.write_units, "The same");
  restore.Switch("--on-demand", flags.on_demand, "The same");
  restore.Repeatable("--keep-index", Text("NAME"), flags.kept_indexes,
                     "Leave out all other indexes");
  restore.Switch("--indexes", flags.indexes, "Leave out all indexes");
  DeclareRemote(restore, flags.remote);

  Command& rewind = table.Subcommand(
      "rewind",
      "Put tables back as they were, in place\nWithout --yes it only shows what would change.",
      R"(
  roundel table rewind orders payments --to '10m ago'
  roundel table rewind orders --key customer42 --to 2027-01-01T09:30:00Z --yes)");
  RewindFlags& rewinding = rewind.Runs(RunRewind);
  rewind.Repeatable("TABLE", Text(""), rewinding.tables, "Tables with recovery");
  rewind.Flag("--to", Moment(), rewinding.time, "A timestamp, or '10m ago'", Command::Required());
  rewind.Flag("--key", Text("VALUE"), rewinding.key, "Only the items with this partition key");
  rewind.Switch("--yes", rewinding.yes, "Do it");
  DeclareRemote(rewind, rewinding.remote);
}

void DeclareHistoryCommand(Command& root) {
  Command& command =
      root.Subcommand("history", "List an item's versions with their times, newest first", R"(
  roundel history orders '{"customer": "customer42", "order": 7}')");
  HistoryFlags& flags = command.Runs(RunHistory);
  command.Flag("TABLE", Text(""), flags.table, "A table with recovery", Command::Required());
  command.Flag("KEY", JsonItem(), flags.key, "The key as JSON", Command::Required());
  command.Flag("--limit", Integer<uint64_t>(1), flags.limit, "Stop after this many versions");
  command.Switch("--json", flags.json, "Print JSON");
  DeclareRemote(command, flags.remote);
}

}  // namespace roundel::cli
