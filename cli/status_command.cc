#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "cli/schedule_commands.h"
#include "cli/server_flags.h"
#include "transfer/plain_json.h"

namespace roundel::cli {
namespace {

struct StatusFlags {
  bool json = false;
  bool partitions = false;
  Remote remote;
};

std::string NodeStateOf(const v1::NodeStatus& node) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::NodeState_Name(node.state()), "NODE_STATE_"));
}

// Empty for the end of a move that has no node.
std::string AddressOf(uint64_t id, const v1::DescribeClusterResponse& cluster) {
  const auto node = std::ranges::find(cluster.nodes(), id, &v1::NodeStatus::id);
  return node != cluster.nodes().end() ? node->address() : "";
}

std::string MovesToJson(const v1::DescribeClusterResponse& cluster) {
  const auto end = [&](uint64_t id) {
    return id != 0 ? transfer::JsonString(AddressOf(id, cluster)) : "null";
  };
  return absl::StrJoin(cluster.moves(), ",", [&](std::string* out, const v1::Move& move) {
    *out += fmt::format(R"({{"partition":{},"from":{},"to":{}}})", move.partition(),
                        end(move.from()), end(move.to()));
  });
}

std::string GroupName(uint64_t partition) {
  return partition == 0 ? "catalog" : fmt::format("partition {}", partition);
}

// A router of release 0.1.0 tells neither releases nor levels.
std::string OrDash(const std::string& text) { return text.empty() ? "-" : text; }
std::string OrDash(uint32_t level) { return level == 0 ? "-" : std::to_string(level); }

std::string RoutersToJson(const v1::DescribeClusterResponse& cluster) {
  return absl::StrJoin(
      cluster.routers(), ",", [](std::string* out, const v1::RouterStatus& router) {
        *out +=
            fmt::format(R"({{"address":{},"release":{},"level":{},"runs_jobs":{}}})",
                        transfer::JsonString(router.address()),
                        transfer::JsonString(router.release()), router.level(), router.runs_jobs());
      });
}

void PrintRouters(const v1::DescribeClusterResponse& cluster) {
  std::vector<std::vector<std::string>> rows = {{"ROUTER", "STATE", "RELEASE", "LEVEL"}};
  for (const v1::RouterStatus& router : cluster.routers()) {
    rows.push_back({router.address(), router.level() < cluster.level() ? "turned away" : "linked",
                    router.release(), std::to_string(router.level())});
  }
  PrintLine("");
  PrintColumns(rows);
}

std::string HaltedToJson(const v1::DescribeClusterResponse& cluster) {
  return absl::StrJoin(
      cluster.halted(), ",", [&](std::string* out, const v1::HaltedReplica& halted) {
        *out += fmt::format(R"({{"partition":{},"node":{},"reason":{}}})", halted.partition(),
                            transfer::JsonString(AddressOf(halted.node(), cluster)),
                            transfer::JsonString(halted.reason()));
      });
}

void PrintHalted(const v1::DescribeClusterResponse& cluster) {
  std::vector<std::vector<std::string>> rows = {{"HALTED", "ON", "BECAUSE"}};
  for (const v1::HaltedReplica& halted : cluster.halted()) {
    rows.push_back(
        {GroupName(halted.partition()), AddressOf(halted.node(), cluster), halted.reason()});
  }
  PrintLine("");
  PrintColumns(rows);
}

void PrintMoves(const v1::DescribeClusterResponse& cluster) {
  const auto end = [&](uint64_t id) { return id != 0 ? AddressOf(id, cluster) : "-"; };
  std::vector<std::vector<std::string>> rows = {{"MOVING", "FROM", "TO"}};
  for (const v1::Move& move : cluster.moves()) {
    rows.push_back({GroupName(move.partition()), end(move.from()), end(move.to())});
  }
  PrintLine("");
  PrintColumns(rows);
}

std::string SizeText(uint64_t bytes) {
  return fmt::format("{:.1f} MiB", static_cast<double>(bytes) / (1 << 20));
}

std::string EncryptionOf(const v1::NodeStatus& node) {
  if (node.encryption_keys().empty()) return "off";
  if (node.state() == v1::NODE_STATE_DOWN || node.state() == v1::NODE_STATE_DEAD) {
    return "on when last heard";
  }
  if (node.unencrypted_bytes() == 0) return "on";
  return fmt::format("converting, {} left", SizeText(node.unencrypted_bytes()));
}

void PrintEncryption(const v1::DescribeClusterResponse& cluster) {
  const auto encrypts = [](const v1::NodeStatus& node) { return !node.encryption_keys().empty(); };
  if (std::ranges::none_of(cluster.nodes(), encrypts)) return;
  std::vector<std::vector<std::string>> rows = {{"NODE", "ENCRYPTION", "KEYS"}};
  for (const v1::NodeStatus& node : cluster.nodes()) {
    rows.push_back(
        {node.address(), EncryptionOf(node), OrDash(absl::StrJoin(node.encryption_keys(), ", "))});
  }
  PrintLine("");
  PrintColumns(rows);
}

const char* VectorStateOf(const v1::VectorCacheStatus& cache) {
  if (cache.short_of_memory()) return "short of memory";
  if (cache.loading()) return "loading";
  return cache.unlinked_vectors() > 0 ? "linking" : "ready";
}

std::string VectorCachesToJson(const v1::DescribeClusterResponse& cluster) {
  std::vector<std::string> caches;
  for (const v1::NodeStatus& node : cluster.nodes()) {
    for (const v1::VectorCacheStatus& cache : node.vector_caches()) {
      caches.push_back(fmt::format(
          R"({{"table":{},"index":{},"node":{},"state":"{}","vectors":{},"unlinked":{},"bytes":{}}})",
          transfer::JsonString(cache.table_name()), transfer::JsonString(cache.index_name()),
          transfer::JsonString(node.address()), VectorStateOf(cache), cache.vectors(),
          cache.unlinked_vectors(), cache.bytes()));
    }
  }
  return absl::StrJoin(caches, ",");
}

void PrintVectorCaches(const v1::DescribeClusterResponse& cluster) {
  std::vector<std::vector<std::string>> rows = {
      {"VECTOR INDEX", "ON", "VECTORS", "UNLINKED", "MEMORY", "STATE"}};
  for (const v1::NodeStatus& node : cluster.nodes()) {
    for (const v1::VectorCacheStatus& cache : node.vector_caches()) {
      const std::string advice =
          cache.short_of_memory() ? ", so searches read the disk; raise --memory" : "";
      rows.push_back({cache.table_name() + "/" + cache.index_name(), node.address(),
                      std::to_string(cache.vectors()), std::to_string(cache.unlinked_vectors()),
                      SizeText(cache.bytes()), VectorStateOf(cache) + advice});
    }
  }
  if (rows.size() == 1) return;
  PrintLine("");
  PrintColumns(rows);
}

std::string KeysToJson(const v1::NodeStatus& node) {
  return absl::StrJoin(node.encryption_keys(), ",", [](std::string* out, const std::string& key) {
    *out += transfer::JsonString(key);
  });
}

std::string PartitionsToJson(const v1::DescribeClusterResponse& cluster) {
  return absl::StrJoin(cluster.ring(), ",", [&](std::string* out, const v1::PartitionStatus& each) {
    const auto address = [&](std::string* list, uint64_t node) {
      *list += transfer::JsonString(AddressOf(node, cluster));
    };
    *out += fmt::format(
        R"({{"id":{},"first_token":"{:016x}","last_token":"{:016x}","bytes":{},)"
        R"("units_per_second":{},"parent":{},"splitting_off":{},"leader":{},"nodes":[{}]}})",
        each.id(), each.first_token(), each.last_token(), each.bytes(), each.units_per_second(),
        each.parent(), each.splitting_off(),
        each.leader() != 0 ? transfer::JsonString(AddressOf(each.leader(), cluster)) : "null",
        absl::StrJoin(each.nodes(), ",", address));
  });
}

// All of them, or only those that are being split.
void PrintPartitions(const v1::DescribeClusterResponse& cluster, bool all) {
  std::vector<std::vector<std::string>> rows = {
      {"PARTITION", "FROM HASH", "SIZE", "UNITS/S", "LEADER", "PARENT", "SPLITTING OFF"}};
  const auto id = [](uint64_t partition) {
    return partition == 0 ? "-" : std::to_string(partition);
  };
  for (const v1::PartitionStatus& each : cluster.ring()) {
    if (!all && each.splitting_off() == 0) continue;
    rows.push_back({id(each.id()), fmt::format("{:016x}", each.first_token()),
                    SizeText(each.bytes()), std::to_string(each.units_per_second()),
                    OrDash(AddressOf(each.leader(), cluster)), id(each.parent()),
                    id(each.splitting_off())});
  }
  if (rows.size() == 1) return;
  PrintLine("");
  PrintColumns(rows);
}

std::string ClusterToJson(const v1::DescribeClusterResponse& cluster, bool with_partitions) {
  std::vector<std::string> nodes;
  for (const v1::NodeStatus& node : cluster.nodes()) {
    nodes.push_back(fmt::format(
        R"({{"address":{},"state":"{}","replicas":{},"leaders":{},"zone":{},"id":"{:016x}",)"
        R"("disk_full":{},"crashing":{},"slow":{},"release":{},"level":{},)"
        R"("bytes":{},"units_per_second":{},"encryption_keys":[{}],"unencrypted_bytes":{}}})",
        transfer::JsonString(node.address()), NodeStateOf(node), node.replicas(), node.leaders(),
        transfer::JsonString(node.zone()), node.id(), node.disk_full(), node.crashing(),
        node.slow(), transfer::JsonString(node.release()), node.level(), node.bytes(),
        node.units_per_second(), KeysToJson(node), node.unencrypted_bytes()));
  }
  return fmt::format(
      R"({{"nodes":[{}],"under_replicated":{},"unavailable":{},"partitions":{},)"
      R"("catalog_available":{},"cluster_id":"{:016x}",{},"moves":[{}],"balanced":{},"level":{},)"
      R"("routers":[{}],"halted":[{}],"vector_indexes":[{}]{}}})",
      absl::StrJoin(nodes, ","), cluster.under_replicated(), cluster.unavailable(),
      cluster.partitions(), cluster.catalog_available(), cluster.cluster_id(),
      SettingsToJsonMembers(cluster.settings()), MovesToJson(cluster), cluster.balanced(),
      cluster.level(), RoutersToJson(cluster), HaltedToJson(cluster), VectorCachesToJson(cluster),
      with_partitions ? fmt::format(R"(,"ring":[{}])", PartitionsToJson(cluster)) : "");
}

void PrintCluster(const v1::DescribeClusterResponse& cluster) {
  const v1::ClusterSettings& settings = cluster.settings();
  PrintColumns({
      {"Cluster", fmt::format("{:016x}", cluster.cluster_id())},
      {"Level", OrDash(cluster.level())},
      {"Partitions", fmt::format("{} ({} under-replicated, {} unavailable)", cluster.partitions(),
                                 cluster.under_replicated(), cluster.unavailable())},
      {"Catalog", cluster.catalog_available() ? "available"
                                              : "unavailable: tables cannot be created or changed"},
      {"Capacity",
       fmt::format("read units of {} bytes, bursts of {} seconds{}", settings.read_unit_bytes(),
                   settings.burst_seconds(), settings.no_throttle() ? ", not throttled" : "")},
  });
  std::vector<std::vector<std::string>> rows = {
      {"NODE", "STATE", "REPLICAS", "LEADERS", "ZONE", "RELEASE", "LEVEL", "SIZE", "UNITS/S"}};
  for (const v1::NodeStatus& node : cluster.nodes()) {
    const std::string state = NodeStateOf(node) + (node.disk_full() ? ", disk full" : "") +
                              (node.crashing() ? ", crashing" : "") + (node.slow() ? ", slow" : "");
    rows.push_back({node.address(), state, std::to_string(node.replicas()),
                    std::to_string(node.leaders()), OrDash(node.zone()), OrDash(node.release()),
                    OrDash(node.level()), SizeText(node.bytes()),
                    std::to_string(node.units_per_second())});
  }
  PrintLine("");
  PrintColumns(rows);
  PrintEncryption(cluster);
  if (!cluster.routers().empty()) PrintRouters(cluster);
  if (!cluster.moves().empty()) PrintMoves(cluster);
  if (!cluster.halted().empty()) PrintHalted(cluster);
  PrintVectorCaches(cluster);
}

absl::Status RunStatus(const StatusFlags& flags) {
  client::Client client = flags.remote.Connect();
  ASSIGN_OR_RETURN(const auto cluster, Explain(client.DescribeCluster()));
  if (flags.json) {
    PrintLine(ClusterToJson(cluster, flags.partitions));
  } else {
    PrintCluster(cluster);
    PrintPartitions(cluster, flags.partitions);
    if (cluster.catalog_available()) PrintFailingSchedules(client);
  }
  return absl::OkStatus();
}

}  // namespace

void DeclareStatusCommand(Command& root) {
  Command& command = root.Subcommand("status", "Show the nodes and the health of the partitions");
  StatusFlags& flags = command.Runs(RunStatus);
  command.Switch("--ring", flags.partitions, "List every partition, with its size and load");
  command.Switch("--json", flags.json, "Print JSON");
  DeclareRemote(command, flags.remote);
}

}  // namespace roundel::cli
