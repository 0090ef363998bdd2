#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "cli/secret_files.h"
#include "server/session.h"

namespace roundel::cli {
namespace {

struct PingFlags {
  std::optional<std::string> node;
  Remote remote;
  net::Tls tls;
};

Task<absl::StatusOr<wire::Reply>> DescribeNodeAt(Loop& loop, cluster::Proxy& client,
                                                 std::string address, Duration timeout) {
  wire::Request request;
  request.mutable_describe_node();
  return client.CallNode(std::move(address), std::move(request), loop.Now() + timeout);
}

absl::Status PingNode(const std::string& address, const net::Tls& tls, Duration timeout) {
  server::Session session({}, tls);
  const absl::StatusOr<wire::Reply> reply = session.Run(DescribeNodeAt, address, timeout).get();
  if (!reply.ok()) return absl::UnavailableError(fmt::format("no node answers at {}", address));
  const wire::NodeDescription& node = reply->node();
  if (!reply->has_node() || node.draining()) {
    return absl::UnavailableError(
        fmt::format("the node at {} is {}", address, node.draining() ? "stopping" : "starting"));
  }
  PrintLine(node.cluster() == 0
                ? fmt::format("{} is a node that waits for `roundel init`", address)
                : fmt::format("{} is a node of cluster {:016x}", address, node.cluster()));
  return absl::OkStatus();
}

absl::Status RunPing(const PingFlags& flags) {
  if (flags.node) return PingNode(*flags.node, flags.tls, flags.remote.timeout);
  const auto answer = flags.remote.Connect().DescribeCluster();
  if (absl::IsUnauthenticated(answer.status()) && flags.remote.security.access_key.empty()) {
    PrintLine(fmt::format("{} is a router that asks for an access key", flags.remote.endpoint));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const auto cluster, Explain(answer));
  PrintLine(fmt::format("{} is a router of cluster {:016x}", flags.remote.endpoint,
                        cluster.cluster_id()));
  return absl::OkStatus();
}

}  // namespace

void DeclarePingCommand(Command& root) {
  Command& command = root.Subcommand("ping", "Succeed if a router or a node answers", R"(
  roundel ping
  roundel ping --node 127.0.0.1:7001)");
  PingFlags& flags = command.Runs(RunPing);
  command.Flag("--node", Address(), flags.node, "Ask this node, and not a router");
  DeclareRemote(command, flags.remote);
  DeclareCerts(command, flags.tls);
}

}  // namespace roundel::cli
