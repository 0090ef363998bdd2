#include "server/node_server.h"

#include <absl/strings/str_split.h>
#include <zlib.h>

#include <algorithm>
#include <future>

#include "base/log.h"
#include "base/status.h"
#include "cluster/health.h"
#include "node/salvage.h"
#include "server/session.h"
#include "server/small_file.h"

namespace roundel::server {
namespace {

std::string WithChecksum(const std::string& lines) {
  const uLong crc = crc32_z(0, reinterpret_cast<const Bytef*>(lines.data()), lines.size());
  return fmt::format("crc32 {:08x}\n{}", crc, lines);
}

constexpr Duration kLongestWaitForOthers = 5s;

}  // namespace

MemberList::MemberList(const std::filesystem::path& data_dir) : path_(data_dir / "MEMBERS") {
  const std::string text = ReadSmallFile(path_).value_or("");
  std::string lines = text.substr(text.find('\n') + 1);
  if (text == WithChecksum(lines)) lines_ = std::move(lines);
}

std::vector<std::string> MemberList::With(std::vector<std::string> seeds) const {
  const std::vector<std::string> addresses = absl::StrSplit(lines_, '\n', absl::SkipEmpty());
  for (const std::string& address : addresses) {
    if (std::ranges::count(seeds, address) == 0) seeds.push_back(address);
  }
  return seeds;
}

void MemberList::Save(const wire::Cluster& cluster) {
  std::string lines;
  for (const wire::Member& member : cluster.members()) lines += member.address() + '\n';
  if (lines == lines_) return;
  lines_ = std::move(lines);
  const absl::Status written = WriteSmallFile(path_, WithChecksum(lines_), Readers::kOwner);
  if (!written.ok()) LogWarning("{}", MessageOf(written));
}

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

absl::StatusOr<std::unique_ptr<NodeServer>> NodeServer::Bind(const net::Address& address,
                                                             size_t threads,
                                                             const net::Tls& cluster) {
  ASSIGN_OR_RETURN(auto server, net::LoopServer::Bind(address, threads, cluster));
  return std::unique_ptr<NodeServer>(new NodeServer(std::move(server)));
}

NodeServer::~NodeServer() { server_->Stop(); }

void NodeServer::Start(node::NodeOptions options, std::unique_ptr<store::Store> store,
                       prometheus::Registry& metrics) {
  store_ = std::move(store);
  const std::vector<net::Worker> workers = server_->workers();
  node_ = std::make_unique<node::Node>(std::move(options), *store_, workers,
                                       server_->bulk_workers(), metrics);
  std::vector<net::LinkHandler*> handlers(workers.size());
  for (size_t i = 0; i < handlers.size(); ++i) handlers[i] = &node_->handler(i);
  server_->Start(std::move(handlers));
}

void NodeServer::Drain() {
  const auto drained = std::make_shared<std::promise<void>>();
  const std::future<void> done = drained->get_future();
  node_->Drain([drained] { drained->set_value(); });
  done.wait();
}

}  // namespace roundel::server
