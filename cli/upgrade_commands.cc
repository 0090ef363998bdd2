#include <absl/strings/str_join.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "transfer/plain_json.h"

namespace roundel::cli {
namespace {

struct UpgradeFlags {
  bool json = false;
  Remote remote;
};

// A node or a router.
struct Upgradable {
  std::string kind;
  std::string address;
  std::string release;
  uint32_t level;
  bool answers = true;
};

std::vector<Upgradable> UpgradablesOf(const v1::DescribeClusterResponse& cluster) {
  std::vector<Upgradable> all;
  for (const v1::NodeStatus& node : cluster.nodes()) {
    const bool down = node.state() == v1::NODE_STATE_DOWN || node.state() == v1::NODE_STATE_DEAD;
    all.push_back({"node", node.address(), node.release(), node.level(), !down});
  }
  for (const v1::RouterStatus& router : cluster.routers()) {
    all.push_back({"router", router.address(), router.release(), router.level()});
  }
  return all;
}

struct NextStep {
  bool can_finish = false;
  std::string advice;
};

NextStep NextStepOf(const v1::DescribeClusterResponse& cluster,
                    const std::vector<Upgradable>& all) {
  uint32_t newest = cluster.level();
  for (const Upgradable& process : all) newest = std::max(newest, process.level);
  for (const Upgradable& process : all) {
    if (process.level < newest) {
      return {.advice = fmt::format("Restart the {} at {} with the new release.", process.kind,
                                    process.address)};
    }
  }
  if (newest == cluster.level()) return {.advice = "There is no upgrade to finish."};
  if (const auto down = std::ranges::find(all, false, &Upgradable::answers); down != all.end()) {
    return {.advice = fmt::format("Start the node at {}, or decommission it.", down->address)};
  }
  if (cluster.next_level() != 0) {
    return {true, "The upgrade ends once every node has raised the format of its folder."};
  }
  return {true, "Run `roundel upgrade finish`. After that, no node can go back."};
}

absl::StatusOr<v1::DescribeClusterResponse> DescribeLevels(client::Client& client) {
  ASSIGN_OR_RETURN(auto cluster, Explain(client.DescribeCluster()));
  if (cluster.level() != 0) return cluster;
  return absl::FailedPreconditionError(
      "this router runs release 0.1.0, which knows no levels; restart it with the new release, or "
      "give --endpoint one that has it");
}

absl::Status RunUpgradeStatus(const UpgradeFlags& flags) {
  client::Client client = flags.remote.Connect();
  ASSIGN_OR_RETURN(const auto cluster, DescribeLevels(client));
  const std::vector<Upgradable> all = UpgradablesOf(cluster);
  const NextStep next = NextStepOf(cluster, all);
  if (flags.json) {
    const auto append = [](std::string* out, const Upgradable& process) {
      *out += fmt::format(R"({{"kind":"{}","address":{},"release":{},"level":{},"answers":{}}})",
                          process.kind, transfer::JsonString(process.address),
                          transfer::JsonString(process.release), process.level, process.answers);
    };
    PrintLine(fmt::format(R"({{"level":{},"can_finish":{},"processes":[{}]}})", cluster.level(),
                          next.can_finish, absl::StrJoin(all, ",", append)));
    return absl::OkStatus();
  }
  std::vector<std::vector<std::string>> rows = {{"KIND", "ADDRESS", "RELEASE", "LEVEL"}};
  for (const Upgradable& process : all) {
    rows.push_back({process.kind + (process.answers ? "" : ", down"), process.address,
                    process.release, std::to_string(process.level)});
  }
  PrintLine(fmt::format("The cluster is at level {}.", cluster.level()));
  PrintLine("");
  PrintColumns(rows);
  PrintLine("");
  PrintLine(next.advice);
  return absl::OkStatus();
}

absl::Status RunUpgradeFinish(const UpgradeFlags& flags) {
  client::Client client = flags.remote.Connect();
  ASSIGN_OR_RETURN(const auto before, DescribeLevels(client));
  ASSIGN_OR_RETURN(const auto after, Explain(client.FinishUpgrade()));
  PrintLine(fmt::format("The cluster is {} at level {}.",
                        after.level() == before.level() ? "already" : "now", after.level()));
  return absl::OkStatus();
}

}  // namespace

void DeclareUpgradeCommands(Command& root) {
  Command& upgrade = root.Subcommand("upgrade", "Follow and finish an upgrade to a new release");
  Command& status =
      upgrade.Subcommand("status", "Show each node's and router's release, and what to do next");
  UpgradeFlags& status_flags = status.Runs(RunUpgradeStatus);
  status.Switch("--json", status_flags.json, "Print JSON");
  DeclareRemote(status, status_flags.remote);

  Command& finish = upgrade.Subcommand(
      "finish",
      "Raise the cluster's level, once all nodes and routers run the new release\n"
      "After that, none can go back. It is safe to repeat.");
  DeclareRemote(finish, finish.Runs(RunUpgradeFinish).remote);
}

}  // namespace roundel::cli
