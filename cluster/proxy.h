#pragma once

#include <absl/container/node_hash_map.h>
#include <absl/status/statusor.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/task.h"
#include "cluster/catalog.h"
#include "cluster/connection.h"
#include "net/link.h"
#include "roundel/wire/request.pb.h"

namespace roundel::cluster {

// A write takes effect once if its retries come within this time.
inline constexpr Duration kRetryWindow = 2min;
// The longest that a call goes on, whatever its deadline. Well inside the retry window.
inline constexpr Duration kLongestCall = 30s;
// How long the catalog may hold a watcher's request while nothing changes.
inline constexpr Duration kLongestWatch = 1s;

// Talks to a cluster: keeps a copy of the catalog, finds leaders, and retries. It belongs to one
// loop, and lives until that loop stops.
//
// A call yields a reply whose outcome is final (one before NOT_LEADER) or, from CallGroup,
// WRONG_RANGE. Or else it fails:
//   Unavailable        no leader was reached by the deadline, and nothing was changed;
//   ResourceExhausted  the cluster is overloaded, and nothing was changed;
//   InvalidArgument    the request is too large for a frame, and was not sent;
//   DeadlineExceeded   the write may or may not take effect.
class Proxy {
 public:
  struct Options {
    std::vector<std::string> seeds;
    // Where to start from, in place of asking the seeds.
    CatalogPtr catalog;
    // Hears of each newer catalog.
    std::function<void(const CatalogPtr&)> on_catalog;
    // Knows nodes' addresses better than the catalog does, or gives null.
    std::function<const std::string*(NodeId)> locate;
    // If not, the owner passes on each new catalog with SetCatalog.
    bool watch = true;
    // Adds to each frame's Sender which node or router this is.
    SenderFiller fill_sender;
    // The first cluster that was heard from, and the only one that is heeded. The proxies of one
    // process share it.
    std::shared_ptr<std::atomic<uint64_t>> cluster_id = std::make_shared<std::atomic<uint64_t>>();
  };

  // Starts to watch the catalog once the loop runs.
  Proxy(net::Worker worker, Options options);
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;

  // The newest catalog heard of, or null before the first.
  const CatalogPtr& catalog() const { return catalog_; }
  // The same, but it waits for the first.
  Task<absl::StatusOr<CatalogPtr>> KnownCatalog(Instant deadline);
  // A catalog with every change that was acknowledged before the call.
  Task<absl::StatusOr<CatalogPtr>> ConfirmedCatalog(Instant deadline);
  // Whether the watch has lately had the catalog from a node. That needs no quorum.
  bool in_touch() const;
  void SetCatalog(CatalogPtr catalog) { catalog_ = std::move(catalog); }
  // Takes an update that is whole, or was made for this client's version, unless it is no news.
  void Install(const wire::CatalogUpdate& update);
  // Takes that node's copy of the catalog, if it is newer. Says whether the node answered.
  Task<bool> CopyFrom(std::string address, bool for_recovery = false);

  const std::vector<std::string>& seeds() const { return options_.seeds; }
  // For other links of the same loop. It must not outlive the client.
  const SenderFiller& fill_sender() const { return fill_sender_; }

  // Which partition holds the token, by the catalog and by what nodes have said of splits that it
  // has yet to record. Only once there is a catalog.
  PartitionId PartitionOf(Token token) const;
  // The node that is thought to lead the group, and which of its loops runs that.
  std::pair<NodeId, uint64_t> LeadingLoopOf(PartitionId group);

  // Sends a request to the partition that holds `token`. Only once there is a catalog. Once
  // `abandoned` is set, a call that the node is slow over is cancelled, and fails as at its
  // deadline.
  Task<absl::StatusOr<wire::Reply>> Call(Token token, wire::Request request, Instant deadline,
                                         const std::atomic<bool>* abandoned = nullptr);
  // The partition's generation of retry records, as it was within the last half of a retry window.
  Task<absl::StatusOr<uint64_t>> RecentGeneration(PartitionId partition, Instant deadline);
  // Sends a request to the catalog's leader.
  Task<absl::StatusOr<wire::Reply>> CallCatalog(wire::Request request, Instant deadline);
  // Sends a request to the leader of a group that the catalog, which must be known, lists. One
  // with a token follows that through splits. Any other may yield WRONG_RANGE, and the caller is
  // then to sort its keys by PartitionOf again.
  Task<absl::StatusOr<wire::Reply>> CallGroup(PartitionId group, wire::Request request,
                                              Instant deadline,
                                              const std::atomic<bool>* abandoned = nullptr);
  // Makes one attempt, on one node. It fails with Unavailable if there is no answer.
  Task<absl::StatusOr<wire::Reply>> CallNode(std::string address, wire::Request request,
                                             Instant deadline);

 private:
  // What was last learnt of a group.
  struct Route {
    NodeId leader;
    uint64_t generation = 0;
    // After this the generation is too old a guess to stamp a write with.
    Instant generation_expires = Instant::min();
    // It holds no greater one.
    Token last{std::numeric_limits<uint64_t>::max()};
  };

  NodeId LeaderOf(PartitionId group);
  NodeId Target(PartitionId group, wire::Request& request);
  NodeId NextReplica(PartitionId group, NodeId node);
  uint64_t Generation(PartitionId group);
  void Learn(const wire::Request& request, NodeId asked, const std::optional<wire::Reply>& reply);
  Connection& ConnectionTo(NodeId node);
  Connection& ConnectionTo(const std::string& address);
  void FillSender(wire::Sender& sender) const;

  Task<> Watch();
  Task<bool> FollowCatalog(bool wait);
  Task<bool> CopyFromAnyNode();
  Task<> WarnIfForeign(std::string seed);
  wire::Request Fetch() const;

  net::Worker worker_;
  Options options_;
  SenderFiller fill_sender_ = [this](wire::Sender& sender) { FillSender(sender); };
  CatalogPtr catalog_;
  // Why a node has turned this process away, if one has.
  std::string refusal_;
  Instant last_update_ = Instant::min();
  size_t copies_asked_ = 0;
  absl::node_hash_map<PartitionId, Route> routes_;
  std::map<std::string, Connection> connections_;
  TaskScope tasks_;
};

}  // namespace roundel::cluster
