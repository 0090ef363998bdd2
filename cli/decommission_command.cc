#include <algorithm>
#include <optional>
#include <thread>

#include "base/progress.h"
#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/remote.h"

namespace roundel::cli {
namespace {

struct DecommissionFlags {
  std::string address;
  bool wait = true;
  Remote remote;
};

// How many partitions are placed at the address, or nothing if no member is there.
std::optional<uint64_t> ReplicasAt(const v1::DescribeClusterResponse& cluster,
                                   const std::string& address) {
  std::optional<uint64_t> replicas;
  for (const v1::NodeStatus& node : cluster.nodes()) {
    if (node.address() == address) replicas = replicas.value_or(0) + node.replicas();
  }
  return replicas;
}

// Why no replica may be able to move; empty if nothing is seen to stand in the way.
std::string_view Obstacle(const v1::DescribeClusterResponse& cluster, const std::string& address) {
  if (!cluster.catalog_available()) return "the catalog has no majority";
  for (const v1::NodeStatus& node : cluster.nodes()) {
    if (node.address() == address) continue;
    if (node.state() == v1::NODE_STATE_DOWN) return "another node is down";
    if (node.disk_full()) return "another node's disk is nearly full";
  }
  return {};
}

absl::Status AwaitDeparture(client::Client& client, const std::string& address, uint64_t total) {
  Progress progress("moving", total, "replica");
  for (std::string_view told;; std::this_thread::sleep_for(200ms)) {
    ASSIGN_OR_RETURN(const auto cluster, Explain(client.DescribeCluster()));
    const std::optional<uint64_t> left = ReplicasAt(cluster, address);
    const uint64_t moved = std::max(progress.items(), total - std::min(total, left.value_or(0)));
    progress.Advance(moved - progress.items(), moved - progress.items());
    if (!left) return absl::OkStatus();
    const std::string_view obstacle = Obstacle(cluster, address);
    if (std::exchange(told, obstacle) != obstacle && !obstacle.empty()) {
      PrintNote(fmt::format("this may have to wait, since {}", obstacle));
    }
  }
}

absl::Status RunDecommission(const DecommissionFlags& flags) {
  client::Client client = flags.remote.Connect();
  ASSIGN_OR_RETURN(const auto before, Explain(client.DescribeCluster()));
  v1::DecommissionNodeRequest request;
  request.set_address(flags.address);
  RETURN_IF_ERROR(Explain(client.DecommissionNode(request).status()));
  if (!flags.wait) {
    PrintLine(fmt::format("{} is leaving; `roundel status` lists it until it has", flags.address));
    return absl::OkStatus();
  }
  const uint64_t total = ReplicasAt(before, flags.address).value_or(0);
  RETURN_IF_ERROR(AwaitDeparture(client, flags.address, total));
  PrintLine(
      fmt::format("{} gave up {} and may be stopped", flags.address, Counted(total, "replica")));
  return absl::OkStatus();
}

}  // namespace

void DeclareDecommissionCommand(Command& root) {
  Command& command = root.Subcommand(
      "decommission",
      "Move a node's replicas away and remove it\nThe cluster goes on if this is interrupted.", R"(
  roundel decommission 127.0.0.1:7004)");
  DecommissionFlags& flags = command.Runs(RunDecommission);
  command.Flag("NODE", Address(), flags.address, "Its address, as `roundel status` gives it",
               Command::Required());
  command.Switch("--wait", flags.wait, "Wait until the node holds nothing");
  DeclareRemote(command, flags.remote);
}

}  // namespace roundel::cli
