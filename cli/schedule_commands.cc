#include "cli/schedule_commands.h"

#include <absl/strings/str_join.h>

#include <string>
#include <vector>

#include "base/terminal.h"
#include "base/time_text.h"
#include "cli/remote.h"
#include "cli/time_syntax.h"
#include "transfer/plain_json.h"
#include "transfer/s3_storage.h"

namespace roundel::cli {
namespace {

constexpr const char* kDefaultSchedule = "default";

struct ScheduleFlags {
  std::string name;
  transfer::S3Address destination;
  Duration interval{};
  Duration retention{};
  std::vector<std::string> tables;
  Remote remote;
};

struct ListSchedulesFlags {
  bool json = false;
  Remote remote;
};

struct RemoveScheduleFlags {
  std::string name;
  Remote remote;
};

Syntax<transfer::S3Address> BucketOfJob() {
  return {
      "s3://BUCKET/PREFIX", [](std::string_view text) -> absl::StatusOr<transfer::S3Address> {
        if (!transfer::IsS3Location(text)) {
          return Invalid(
              "a schedule writes only to s3://BUCKET/PREFIX. Any router may take a backup, so a "
              "folder on one's disk is not supported");
        }
        ASSIGN_OR_RETURN(const std::string checked, Text("").parse(text));
        return transfer::S3Address::Parse(checked);
      }};
}

std::string DestinationOf(const v1::BackupSchedule& schedule) {
  return fmt::format("s3://{}{}{}", schedule.s3_bucket(), schedule.s3_prefix().empty() ? "" : "/",
                     schedule.s3_prefix());
}

std::string ScheduleTime(int64_t unix_millis) {
  return TimeToText(absl::FromUnixMillis(unix_millis), Precision::kSeconds);
}

std::string LastBackupOf(const v1::BackupScheduleDescription& each) {
  return each.last_backup().empty() ? "none" : ScheduleTime(each.last_backup_unix_millis());
}

absl::Status RunSchedule(const ScheduleFlags& flags) {
  v1::PutBackupScheduleRequest request;
  v1::BackupSchedule& schedule = *request.mutable_schedule();
  schedule.set_name(flags.name);
  schedule.set_s3_bucket(flags.destination.bucket);
  schedule.set_s3_prefix(flags.destination.key);
  schedule.set_interval_seconds(flags.interval / 1s);
  schedule.set_retention_seconds(flags.retention / 1s);
  schedule.mutable_table_names()->Add(flags.tables.begin(), flags.tables.end());
  ASSIGN_OR_RETURN(const auto response, Explain(flags.remote.Connect().PutBackupSchedule(request)));
  PrintLine(
      fmt::format("Schedule {} backs up to {} now and every {}; `roundel backup schedule list` "
                  "shows how it goes",
                  flags.name, DestinationOf(response.description().schedule()),
                  PeriodToText(schedule.interval_seconds())));
  return absl::OkStatus();
}

std::string ScheduleToJson(const v1::BackupScheduleDescription& each) {
  using transfer::JsonString;
  const auto text = [](const std::string& value) {
    return value.empty() ? "null" : JsonString(value);
  };
  const auto time = [](int64_t millis) {
    return millis == 0 ? "null" : JsonString(ScheduleTime(millis));
  };
  const auto table = [](std::string* out, const std::string& name) { *out += JsonString(name); };
  const v1::BackupSchedule& schedule = each.schedule();
  return fmt::format(
      R"({{"name":{},"destination":{},"interval_seconds":{},"retention_seconds":{},"tables":[{}],)"
      R"("last_backup":{},"last_backup_time":{},"next_time":{},"worker":{},"error":{},)"
      R"("error_code":{},"error_time":{}}})",
      JsonString(schedule.name()), JsonString(DestinationOf(schedule)), schedule.interval_seconds(),
      schedule.retention_seconds(), absl::StrJoin(schedule.table_names(), ",", table),
      text(each.last_backup()), time(each.last_backup_unix_millis()), time(each.next_unix_millis()),
      text(each.worker()), text(each.failure().message()), text(each.failure().code()),
      time(each.failure().unix_millis()));
}

void PrintSchedule(const v1::BackupScheduleDescription& each) {
  const v1::BackupSchedule& schedule = each.schedule();
  std::string next = each.next_unix_millis() != 0 ? ScheduleTime(each.next_unix_millis()) : "due";
  if (!each.worker().empty()) next = "under way, on the router " + each.worker();
  std::vector<std::vector<std::string>> rows = {
      {"Schedule", schedule.name()},
      {"Destination", DestinationOf(schedule)},
      {"Tables",
       schedule.table_names().empty() ? "all" : absl::StrJoin(schedule.table_names(), ", ")},
      {"Every", PeriodToText(schedule.interval_seconds())},
      {"Keep", PeriodToText(schedule.retention_seconds())},
      {"Last good backup", LastBackupOf(each)},
      {"Next backup", next}};
  if (each.has_failure()) {
    rows.push_back({"Last error", fmt::format("{}: {}", ScheduleTime(each.failure().unix_millis()),
                                              each.failure().message())});
  }
  PrintColumns(rows);
}

absl::Status RunListSchedules(const ListSchedulesFlags& flags) {
  ASSIGN_OR_RETURN(const auto listed, Explain(flags.remote.Connect().ListBackupSchedules({})));
  if (listed.schedules().empty() && !flags.json) PrintNote("the cluster has no backup schedules");
  for (const v1::BackupScheduleDescription& each : listed.schedules()) {
    if (flags.json) {
      PrintLine(ScheduleToJson(each));
      continue;
    }
    if (&each != &listed.schedules(0)) PrintLine("");
    PrintSchedule(each);
  }
  return absl::OkStatus();
}

absl::Status RunRemoveSchedule(const RemoveScheduleFlags& flags) {
  v1::DeleteBackupScheduleRequest request;
  request.set_name(flags.name);
  const auto removed = flags.remote.Connect().DeleteBackupSchedule(request);
  // Explain would advise on tables.
  if (!removed.ok())
    return absl::IsNotFound(removed.status()) ? removed.status() : Explain(removed.status());
  PrintLine(fmt::format("Removed the schedule {}. Its backups stay in {}", flags.name,
                        DestinationOf(removed->description().schedule())));
  return absl::OkStatus();
}

}  // namespace

void DeclareScheduleCommands(Command& backup) {
  Command& command = backup.Subcommand(
      "schedule",
      "Have the cluster back itself up to a bucket\n"
      "The routers do it, with their own settings for S3. A schedule replaces the one of its name.",
      "\n  roundel backup schedule --to s3://backups/shop --every 1h --keep 30d");
  ScheduleFlags& flags = command.Runs(RunSchedule);
  command.Flag("--to", BucketOfJob(), flags.destination, "Where the backups go",
               Command::Required());
  command.Flag("--every", Period(), flags.interval, "Such as 15m, 6h or 1d", Command::Required());
  command.Flag("--keep", Period(), flags.retention,
               "Delete the backups there that are older than this", Command::Required());
  command.Flag("--name", Text("NAME"), flags.name, "For a cluster with several schedules",
               Command::Default(kDefaultSchedule));
  command.Repeatable("--table", Text("NAME"), flags.tables,
                     "A table to copy; by default all, and later ones too");
  DeclareRemote(command, flags.remote);

  Command& list =
      command.Subcommand("list", "Show the schedules, their last good backups and errors");
  ListSchedulesFlags& list_flags = list.Runs(RunListSchedules);
  list.Switch("--json", list_flags.json, "Print a line of JSON for each");
  DeclareRemote(list, list_flags.remote);

  Command& remove = command.Subcommand("remove", "End a schedule, and leave its backups");
  RemoveScheduleFlags& remove_flags = remove.Runs(RunRemoveSchedule);
  remove.Flag("NAME", Text("NAME"), remove_flags.name, "The schedule", Command::Required());
  DeclareRemote(remove, remove_flags.remote);
}

void PrintFailingSchedules(client::Client& client) {
  const auto listed = client.ListBackupSchedules({});
  if (!listed.ok()) return;
  std::vector<std::vector<std::string>> rows = {
      {"FAILING SCHEDULE", "LAST GOOD BACKUP", "BECAUSE"}};
  for (const v1::BackupScheduleDescription& each : listed->schedules()) {
    if (!each.has_failure()) continue;
    rows.push_back({each.schedule().name(), LastBackupOf(each), each.failure().message()});
  }
  if (rows.size() == 1) return;
  PrintLine("");
  PrintColumns(rows);
}

}  // namespace roundel::cli
