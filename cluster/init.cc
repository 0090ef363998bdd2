#include "cluster/init.h"

#include <xxhash.h>

#include <algorithm>
#include <map>

#include "base/log.h"
#include "base/status.h"
#include "cluster/health.h"
#include "ring/placement.h"

namespace roundel::cluster {
namespace {

constexpr Duration kPollInterval = 10ms;

struct Seed {
  std::string address;
  wire::NodeDescription node;
};

Task<absl::StatusOr<Seed>> AwaitSeed(Loop& loop, Proxy& proxy, std::string address,
                                     Instant deadline) {
  wire::Request request;
  request.mutable_describe_node()->set_with_genesis(true);
  Instant complain_at = loop.Now() + 2s;
  while (loop.Now() < deadline) {
    const absl::StatusOr<wire::Reply> reply =
        co_await proxy.CallNode(address, request, std::min(deadline, loop.Now() + 2s));
    if (reply.ok() && reply->has_node()) co_return Seed{address, reply->node()};
    if (reply.ok() && reply->outcome() == wire::INVALID) co_return Invalid("{}", reply->message());
    if (loop.Now() >= complain_at) {
      LogInfo("waiting for the seed {}", address);
      complain_at = loop.Now() + 10s;
    }
    co_await Sleep(loop, kPollInterval);
  }
  co_return absl::UnavailableError(fmt::format(
      "the seed {} does not answer; start `roundel node` there, or give --certs if it has TLS",
      address));
}

// Depends on nothing but the seeds and the options, so two runs at once found the same cluster.
absl::StatusOr<wire::Cluster> Genesis(const std::vector<Seed>& seeds, const InitOptions& options) {
  std::map<NodeId, const Seed*> founders;
  for (const Seed& seed : seeds) {
    const auto [other, added] = founders.emplace(NodeId{seed.node.member().id()}, &seed);
    if (!added) {
      return Invalid("the seeds {} and {} are the same node, or have copies of one data folder",
                     other->second->address, seed.address);
    }
  }

  std::vector<wire::Member> members;
  members.reserve(founders.size());
  for (const auto& [id, seed] : founders) members.push_back(seed->node.member());
  return GenesisOf(members, options);
}

// The cluster that some of the seeds are already part of, or null.
absl::StatusOr<const wire::Cluster*> Existing(const std::vector<Seed>& seeds) {
  const Seed* first = nullptr;
  for (const Seed& seed : seeds) {
    if (seed.node.cluster() == 0) continue;
    if (first == nullptr) first = &seed;
    if (seed.node.cluster() != first->node.cluster()) {
      return absl::FailedPreconditionError(
          fmt::format("the seeds {} and {} belong to different clusters; check --seeds",
                      first->address, seed.address));
    }
  }
  return first != nullptr ? &first->node.genesis() : nullptr;
}

Task<absl::Status> Bootstrap(Loop& loop, Proxy& proxy, const Seed& seed,
                             const wire::Cluster& genesis, Instant deadline) {
  wire::Request request;
  *request.mutable_bootstrap() = genesis;
  while (true) {
    const absl::StatusOr<wire::Reply> reply =
        co_await proxy.CallNode(seed.address, request, deadline);
    if (reply.ok() && reply->outcome() == wire::OK) co_return absl::OkStatus();
    if (reply.ok() && reply->outcome() == wire::INVALID) {
      co_return absl::FailedPreconditionError(
          fmt::format("the seed {} {}", seed.address, reply->message()));
    }
    if (loop.Now() >= deadline) {
      co_return absl::UnavailableError(
          fmt::format("the seed {} stopped answering; run `roundel init` again", seed.address));
    }
    co_await Sleep(loop, kPollInterval);
  }
}

}  // namespace

wire::Cluster GenesisOf(const std::vector<wire::Member>& founders, const InitOptions& options) {
  wire::Cluster cluster;
  cluster.set_version(1);
  cluster.set_level(options.level);
  *cluster.mutable_settings() = options.settings;
  std::vector<ring::Host> hosts;
  for (const wire::Member& member : founders) {
    *cluster.add_members() = member;
    hosts.push_back({{member.id()}, member.zone()});
    cluster.set_level(std::min(cluster.level(), LevelOf(member.level())));
  }

  const auto place = [&](wire::Partition& group, const std::vector<NodeId>& nodes) {
    group.set_epoch(1);
    for (const NodeId node : nodes) {
      wire::Placement& replica = *group.add_replicas();
      cluster.set_last_replica(cluster.last_replica() + 1);
      replica.set_replica(cluster.last_replica());
      replica.set_node(node.value);
    }
  };
  place(*cluster.mutable_catalog(), ring::Place(hosts, 1).front().replicas);
  for (const ring::Partition& planned : ring::Place(hosts, options.partitions)) {
    wire::Partition& partition = *cluster.add_ring();
    partition.set_id(cluster.ring_size());
    partition.set_first_token(planned.first.value);
    partition.set_last_token(planned.last.value);
    place(partition, planned.replicas);
  }

  const std::string bytes = cluster.SerializeAsString();
  cluster.set_id(XXH3_64bits(bytes.data(), bytes.size()) | 1);
  return cluster;
}

Task<absl::StatusOr<std::optional<wire::Cluster>>> FindGenesis(Loop& loop, Proxy& proxy) {
  wire::Request request;
  request.mutable_describe_node()->set_with_genesis(true);
  std::vector<Task<absl::StatusOr<wire::Reply>>> calls;
  for (const std::string& address : proxy.seeds()) {
    calls.push_back(proxy.CallNode(address, request, loop.Now() + 1s));
  }
  const std::vector<absl::StatusOr<wire::Reply>> replies = co_await WhenAll(std::move(calls));
  std::vector<Seed> seeds;
  for (size_t i = 0; i < replies.size(); ++i) {
    if (!replies[i].ok()) continue;
    if (replies[i]->outcome() == wire::INVALID) co_return Invalid("{}", replies[i]->message());
    seeds.push_back({proxy.seeds()[i], replies[i]->node()});
  }
  CO_ASSIGN_OR_RETURN(const wire::Cluster* existing, Existing(seeds));
  std::optional<wire::Cluster> genesis;
  if (existing != nullptr) genesis = *existing;
  co_return genesis;
}

Task<absl::StatusOr<InitResult>> Initialise(Loop& loop, Proxy& proxy, InitOptions options,
                                            Instant deadline) {
  if (options.seeds.empty()) co_return Invalid("a cluster needs at least one seed");
  if (options.partitions < 1 || options.partitions > kMaxPartitions) {
    co_return Invalid("a cluster has 1 to {} partitions", kMaxPartitions);
  }
  std::vector<Seed> seeds;
  for (const std::string& address : options.seeds) {
    CO_ASSIGN_OR_RETURN(Seed seed, co_await AwaitSeed(loop, proxy, address, deadline));
    seeds.push_back(std::move(seed));
  }

  CO_ASSIGN_OR_RETURN(const wire::Cluster* existing, Existing(seeds));
  wire::Cluster genesis;
  if (existing != nullptr) {
    genesis = *existing;
  } else {
    CO_ASSIGN_OR_RETURN(genesis, Genesis(seeds, options));
  }
  // In one order whoever asks, so that of two runs that disagree the second fails at once.
  std::ranges::sort(seeds, {}, [](const Seed& seed) { return seed.node.member().id(); });
  for (const Seed& seed : seeds) {
    if (seed.node.cluster() != 0) continue;
    CO_RETURN_IF_ERROR(co_await Bootstrap(loop, proxy, seed, genesis, deadline));
  }

  InitResult result{.founded = existing == nullptr};
  CO_ASSIGN_OR_RETURN(result.catalog, co_await AwaitLeaders(loop, proxy, deadline));
  co_return result;
}

}  // namespace roundel::cluster
