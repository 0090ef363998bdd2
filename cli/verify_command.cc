#include <absl/strings/str_join.h>

#include <atomic>
#include <map>
#include <thread>

#include "base/progress.h"
#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "transfer/plain_json.h"

namespace roundel::cli {
namespace {

constexpr int kPartitionsAtOnce = 4;

using Comparison = absl::StatusOr<v1::VerifyPartitionResponse>;

struct VerifyFlags {
  bool json = false;
  Remote remote;
};

struct Discrepancy {
  size_t partition;
  std::string address;
  bool differs;
  std::string what;
};

Comparison CompareReplicas(client::Client& client, uint64_t partition) {
  v1::VerifyPartitionRequest request;
  request.set_partition(partition);
  while (true) {
    Comparison response = Explain(client.VerifyPartition(request));
    if (!response.ok() || !response->replicas().empty()) return response;
    request.set_log_index(response->log_index());
  }
}

// By the ids of the groups. The catalog's is zero.
using Comparisons = std::map<uint64_t, Comparison>;

Comparisons CompareAll(const Remote& remote, const v1::DescribeClusterResponse& cluster) {
  std::vector<uint64_t> groups{0};
  for (const v1::PartitionStatus& partition : cluster.ring()) groups.push_back(partition.id());
  Comparisons comparisons;
  for (const uint64_t group : groups) comparisons.try_emplace(group);
  Progress progress("verifying", groups.size(), "partition");
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> workers(kPartitionsAtOnce);
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      client::Client client = remote.Connect();
      for (size_t i = next++; i < groups.size(); i = next++) {
        comparisons.at(groups[i]) = CompareReplicas(client, groups[i]);
        progress.Advance(i == 0 ? 0 : 1, 1);
      }
    });
  }
  workers.clear();
  return comparisons;
}

std::vector<Discrepancy> DiscrepanciesIn(const Comparisons& comparisons) {
  std::vector<Discrepancy> found;
  for (const auto& [group, comparison] : comparisons) {
    if (!comparison.ok()) {
      found.push_back({group, "", false, std::string(MessageOf(comparison.status()))});
      continue;
    }
    for (const auto& replica : comparison->replicas()) {
      if (replica.verdict() == v1::VerifyPartitionResponse::VERDICT_AGREES) continue;
      const bool differs = replica.verdict() == v1::VerifyPartitionResponse::VERDICT_DIFFERS;
      found.push_back({group, replica.address(), differs,
                       differs ? fmt::format("differs at log index {}", comparison->log_index())
                               : "is down or far behind, and was not checked"});
    }
  }
  return found;
}

void PrintDiscrepancies(const std::vector<Discrepancy>& found, uint64_t partitions, bool json) {
  if (json) {
    const auto object = [](std::string* out, const Discrepancy& each) {
      *out += fmt::format(R"({{"partition":{},"address":{},"differs":{},"message":{}}})",
                          each.partition, transfer::JsonString(each.address), each.differs,
                          transfer::JsonString(each.what));
    };
    PrintLine(fmt::format(R"({{"partitions":{},"problems":[{}]}})", partitions,
                          absl::StrJoin(found, ",", object)));
  } else if (found.empty()) {
    PrintLine(
        fmt::format("All replicas agree, in {} and the catalog", Counted(partitions, "partition")));
  } else {
    std::vector<std::vector<std::string>> rows = {{"PARTITION", "NODE", "FINDING"}};
    for (const Discrepancy& each : found) {
      rows.push_back({each.partition == 0 ? "catalog" : std::to_string(each.partition),
                      each.address.empty() ? "-" : each.address, each.what});
    }
    PrintColumns(rows);
  }
}

absl::Status RunVerify(const VerifyFlags& flags) {
  ASSIGN_OR_RETURN(const auto cluster, Explain(flags.remote.Connect().DescribeCluster()));
  const std::vector<Discrepancy> found = DiscrepanciesIn(CompareAll(flags.remote, cluster));
  PrintDiscrepancies(found, cluster.partitions(), flags.json);
  if (found.empty()) return absl::OkStatus();
  return absl::DataLossError(
      std::ranges::any_of(found, &Discrepancy::differs)
          ? "replicas differ; one that the other two outvote is being rebuilt, so verify again soon"
          : "not every replica could be checked");
}

}  // namespace

void DeclareVerifyCommand(Command& root) {
  Command& command = root.Subcommand(
      "verify", "Compare the replicas of every partition\nIt fails unless all of them agree.");
  VerifyFlags& flags = command.Runs(RunVerify);
  command.Switch("--json", flags.json, "Print JSON");
  DeclareRemote(command, flags.remote);
}

}  // namespace roundel::cli
