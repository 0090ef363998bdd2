#include "server/node_folder.h"

#include "base/log.h"
#include "base/status.h"
#include "cluster/health.h"
#include "node/salvage.h"
#include "server/session.h"

namespace roundel::server {
namespace {

constexpr Duration kLongestWaitForOthers = 5s;

}  // namespace

absl::StatusOr<std::unique_ptr<store::RocksStore>> OpenOrSalvage(
    const std::string& folder, const store::RocksOptions& options) {
  auto store = store::RocksStore::Open(folder, options);
  if (!absl::IsDataLoss(store.status())) return store;
  size_t lost = 0;
  const absl::Status salvaged = store::RocksStore::Salvage(
      folder, options, [&](const store::DamagedReader& from, store::Store& to) -> absl::Status {
        ASSIGN_OR_RETURN(const std::vector<PartitionId> groups, node::Salvage(from, to));
        lost = groups.size();
        return absl::OkStatus();
      });
  if (!salvaged.ok()) {
    LogInfo("nothing can be salvaged from {}: {}", folder, MessageOf(salvaged));
    return store;
  }
  LogWarning(
      "the data in {0} is damaged, and is now in {0}/damaged; the replicas that read whole were "
      "kept, and {1} will be rebuilt",
      folder, lost);
  return store::RocksStore::Open(folder, options);
}

absl::Status ReplaceFolder(const std::string& folder, const absl::Status& why,
                           std::vector<std::string> seeds, const net::Tls& tls) {
  Session session({.seeds = std::move(seeds)}, tls);
  const Instant deadline = std::chrono::steady_clock::now() + kLongestWaitForOthers;
  if (!session.Run(cluster::AwaitLeaders, deadline).get().ok()) {
    return WithContext(why, "the other nodes do not serve every partition without this one");
  }
  LogWarning("{}", MessageOf(why));
  LogWarning("the data in {0} is now in {0}/damaged; joining as a new node", folder);
  return store::RocksStore::SetDataAside(folder);
}

}  // namespace roundel::server
