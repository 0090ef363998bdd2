#include <thread>

#include "base/check.h"
#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "cli/server_flags.h"
#include "cli/time_syntax.h"

namespace roundel::cli {
namespace {

struct ShowSettingsFlags {
  bool json = false;
  Remote remote;
};

struct SetSettingsFlags {
  SettingsFlags settings;
  bool throttle = false;
  bool auto_split = false;
  ShowSettingsFlags show;
};

struct SplitFlags {
  uint64_t partition = 0;
  Remote remote;
};

// Under the names of their flags, or in JSON of their fields.
void PrintSettings(const v1::ClusterSettings& settings, bool json) {
  if (json) {
    PrintLine(fmt::format("{{{}}}", SettingsToJsonMembers(settings)));
    return;
  }
  PrintColumns({
      {"read-unit-bytes", std::to_string(settings.read_unit_bytes())},
      {"burst-seconds", std::to_string(settings.burst_seconds())},
      {"no-throttle", settings.no_throttle() ? "true" : "false"},
      {"stream-retention", std::to_string(settings.stream_retention_seconds())},
      {"dead-after", std::to_string(settings.dead_after_seconds())},
      {"scrub-every", std::to_string(settings.scrub_every_seconds())},
      {"split-size", settings.split_size_bytes() % (1 << 20) == 0
                         ? fmt::format("{}MiB", settings.split_size_bytes() >> 20)
                         : std::to_string(settings.split_size_bytes())},
      {"no-auto-split", settings.no_auto_split() ? "true" : "false"},
      {"default-recovery", RecoveryPeriodToText(settings.recovery_period_seconds())},
  });
}

absl::Status RunShowSettings(const ShowSettingsFlags& flags) {
  ASSIGN_OR_RETURN(const auto cluster, Explain(flags.remote.Connect().DescribeCluster()));
  PrintSettings(cluster.settings(), flags.json);
  return absl::OkStatus();
}

absl::Status RunSetSettings(const SetSettingsFlags& flags) {
  v1::UpdateSettingsRequest request;
  CHECK(request.ParseFromString(flags.settings.ToChange().SerializeAsString()),
        "the two have the same fields");
  if ((flags.throttle && request.no_throttle()) || (flags.auto_split && request.no_auto_split())) {
    return Invalid("a setting cannot be turned both on and off");
  }
  if (flags.throttle) request.set_no_throttle(false);
  if (flags.auto_split) request.set_no_auto_split(false);
  if (request.ByteSizeLong() == 0) {
    return Invalid("give a setting to change; `roundel cluster set --help` lists them");
  }
  ASSIGN_OR_RETURN(const auto response,
                   Explain(flags.show.remote.Connect().UpdateSettings(request)));
  PrintSettings(response.settings(), flags.show.json);
  return absl::OkStatus();
}

// For a split that has outlasted its call.
absl::Status AwaitSplit(client::Client& client, uint64_t parent, uint64_t child) {
  for (;; std::this_thread::sleep_for(200ms)) {
    ASSIGN_OR_RETURN(const auto cluster, Explain(client.DescribeCluster()));
    bool splitting = false;
    for (const v1::PartitionStatus& partition : cluster.ring()) {
      if (partition.id() == child && partition.parent() == parent) return absl::OkStatus();
      splitting = splitting || (partition.id() == parent && partition.splitting_off() == child);
    }
    if (!splitting) {
      return absl::FailedPreconditionError(
          fmt::format("partition {} could not split; its leader's log says why", parent));
    }
  }
}

absl::Status RunSplit(const SplitFlags& flags) {
  client::Client client = flags.remote.Connect();
  v1::SplitPartitionRequest request;
  request.set_partition(flags.partition);
  ASSIGN_OR_RETURN(const auto response, Explain(client.SplitPartition(request)));
  if (!response.finished())
    RETURN_IF_ERROR(AwaitSplit(client, flags.partition, response.new_partition()));
  PrintLine(fmt::format("Split partition {} into {} and {}", flags.partition, flags.partition,
                        response.new_partition()));
  return absl::OkStatus();
}

}  // namespace

void DeclareClusterCommands(Command& root) {
  Command& cluster = root.Subcommand("cluster", "Show or change the cluster's settings");

  Command& show = cluster.Subcommand("show", "Show the settings");
  ShowSettingsFlags& show_flags = show.Runs(RunShowSettings);
  show.Switch("--json", show_flags.json, "Print JSON");
  DeclareRemote(show, show_flags.remote);

  Command& set = cluster.Subcommand("set", "Change settings of the running cluster", R"(
  roundel cluster set --read-unit-bytes 4096 --split-size 1GiB)");
  SetSettingsFlags& set_flags = set.Runs(RunSetSettings);
  set_flags.settings.Declare(set, SettingsFlags::Defaults::kNone);
  set.Switch("--throttle", set_flags.throttle, "Undo --no-throttle");
  set.Switch("--auto-split", set_flags.auto_split, "Undo --no-auto-split");
  set.Switch("--json", set_flags.show.json, "Print JSON");
  DeclareRemote(set, set_flags.show.remote);

  Command& split = root.Subcommand(
      "split", "Divide a partition in two\nPartitions also split by themselves, and never merge.",
      R"(
  roundel status --ring
  roundel split 7)");
  SplitFlags& split_flags = split.Runs(RunSplit);
  split.Flag("PARTITION", Integer<uint64_t>(1), split_flags.partition, "Its id",
             Command::Required());
  DeclareRemote(split, split_flags.remote);
}

}  // namespace roundel::cli
