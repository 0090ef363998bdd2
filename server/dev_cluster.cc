#include "server/dev_cluster.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/status.h"
#include "cluster/init.h"
#include "cluster/layout.h"
#include "cluster/upgrade.h"
#include "node/identity.h"
#include "server/node_server.h"
#include "server/session.h"

namespace roundel::server {
namespace {

constexpr Duration kLongestDevStart = 2min;

using NodeAddresses = std::map<NodeId, std::string>;

struct DevShape {
  int nodes;
  int partitions;
};

absl::StatusOr<std::unique_ptr<store::Store>> OpenDevStore(const DevOptions& options, int index) {
  const std::filesystem::path root = options.data_dir;
  if (std::error_code error; std::filesystem::exists(root / "FORMAT", error)) {
    return Invalid("{} is the data folder of a `roundel node`; choose another --data-dir",
                   options.data_dir);
  }
  return OpenOrSalvage(root / fmt::format("node{}", index + 1),
                       {.memory_bytes = options.memory_bytes,
                        .keys = options.encryption_keys,
                        .encrypt_at_any_format = true});
}

absl::StatusOr<DevShape> ShapeOf(const DevOptions& options, const store::Store& first) {
  const std::optional<wire::Cluster> cluster = node::LoadLastCluster(first);
  if (!cluster) {
    const int nodes = options.nodes.value_or(kDefaultDevNodes);
    // With fewer than it has loops, its first act would be to split them.
    const int loops = nodes * static_cast<int>(options.threads);
    return DevShape{nodes, options.partitions.value_or(std::max(kDefaultDevPartitions, loops))};
  }
  const DevShape kept{cluster->members_size(), cluster::FoundingPartitions(*cluster)};
  if (options.nodes.value_or(kept.nodes) != kept.nodes ||
      options.partitions.value_or(kept.partitions) != kept.partitions) {
    return absl::FailedPreconditionError(
        fmt::format("{} was made with --nodes {} --partitions {}, which cannot change; leave these "
                    "flags out, or choose another --data-dir",
                    options.data_dir, kept.nodes, kept.partitions));
  }
  return kept;
}

// The catalog has the ports of the last run until the nodes have reported theirs.
Task<> LocateNodes(cluster::Proxy& client, const std::vector<std::string>& seeds,
                   NodeAddresses& addresses, Loop& loop, Instant deadline) {
  wire::Request describe;
  describe.mutable_describe_node();
  for (const std::string& seed : seeds) {
    for (; loop.Now() < deadline; co_await Sleep(loop, 2ms)) {
      const absl::StatusOr<wire::Reply> reply = co_await client.CallNode(seed, describe, deadline);
      if (!reply.ok() || !reply->has_node()) continue;
      addresses[NodeId{reply->node().member().id()}] = seed;
      break;
    }
  }
}

// A majority of them is enough to serve, but the rest would seem to be down.
Task<absl::Status> AwaitNewPorts(cluster::Proxy& client, const NodeAddresses& addresses, Loop& loop,
                                 Instant deadline) {
  const auto is_stale = [&addresses](const wire::Member& member) {
    const auto found = addresses.find({member.id()});
    return found != addresses.end() && found->second != member.address();
  };
  while (std::ranges::any_of(client.catalog()->cluster().members(), is_stale)) {
    co_await Sleep(loop, 2ms);
    CO_RETURN_IF_ERROR((co_await client.ConfirmedCatalog(deadline)).status());
  }
  co_return absl::OkStatus();
}

Task<absl::Status> EstablishDevCluster(Loop& loop, cluster::Proxy& client,
                                       cluster::InitOptions options,
                                       wire::CatalogChange::ChangeSettings settings,
                                       NodeAddresses* addresses) {
  const Instant deadline = loop.Now() + kLongestDevStart;
  co_await LocateNodes(client, options.seeds, *addresses, loop, deadline);
  CO_ASSIGN_OR_RETURN(const cluster::InitResult result,
                      co_await cluster::Initialise(loop, client, options, deadline));
  CO_RETURN_IF_ERROR(co_await AwaitNewPorts(client, *addresses, loop, deadline));
  // First, since the upgrade allows splits, which these may forbid.
  const wire::Settings& kept = result.catalog->settings();
  if (cluster::Changed(kept, settings).SerializeAsString() != kept.SerializeAsString()) {
    wire::Request request;
    *request.mutable_catalog_change()->mutable_change_settings() = settings;
    CO_ASSIGN_OR_RETURN(const wire::Reply reply, co_await client.CallCatalog(request, deadline));
    if (reply.outcome() != wire::OK)
      co_return Invalid("cannot change settings: {}", reply.message());
  }
  // One process is all of the cluster, so there is no moment at which a part could go back.
  co_return co_await cluster::FinishUpgrade(loop, client, deadline);
}

absl::Status AwaitDevCluster(cluster::InitOptions options, const DevOptions& dev,
                             Lifetime& lifetime) {
  NodeAddresses addresses;
  Session session({.seeds = options.seeds,
                   .locate =
                       [&addresses](NodeId node) {
                         const auto found = addresses.find(node);
                         return found == addresses.end() ? nullptr : &found->second;
                       }},
                  dev.tls);
  std::future<absl::Status> done =
      session.Run(EstablishDevCluster, std::move(options), dev.settings, &addresses);
  const auto ready = [&done] { return done.wait_for(0s) == std::future_status::ready; };
  return lifetime.Await(ready) ? done.get() : lifetime.AwaitEnd();
}

}  // namespace

absl::Status DevCluster::Start(const DevOptions& options, prometheus::Registry& metrics,
                               Lifetime& lifetime) {
  std::vector<std::unique_ptr<store::Store>> stores;
  ASSIGN_OR_RETURN(stores.emplace_back(), OpenDevStore(options, 0));
  ASSIGN_OR_RETURN(const DevShape shape, ShapeOf(options, *stores.front()));
  for (int i = 1; i < shape.nodes; ++i) {
    ASSIGN_OR_RETURN(stores.emplace_back(), OpenDevStore(options, i));
  }
  for (int i = 0; i < shape.nodes; ++i) {
    ASSIGN_OR_RETURN(auto server,
                     NodeServer::Bind({.host = "127.0.0.1"}, options.threads, options.tls));
    seeds_.push_back(server->address().ToString());
    nodes_.push_back(std::move(server));
  }

  const auto on_refusal = [&lifetime](const absl::Status& why) { lifetime.Fail(why); };
  for (int i = 0; i < shape.nodes; ++i) {
    nodes_[i]->Start({.address = seeds_[i],
                      .seeds = seeds_,
                      .memory_bytes = options.memory_bytes,
                      .on_refusal = on_refusal,
                      .on_throttle = options.on_throttle},
                     std::move(stores[i]), metrics);
  }
  return AwaitDevCluster({seeds_, shape.partitions, cluster::Changed({}, options.settings)},
                         options, lifetime);
}

}  // namespace roundel::server
