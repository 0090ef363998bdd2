// Where frames enter a node: which senders it trusts, and which loop gets each message.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "cluster/catalog.h"
#include "cluster/frame_writer.h"
#include "net/link.h"
#include "node/history.h"
#include "node/replica_loop.h"

namespace roundel::node {

// Decides how far each frame that reaches the node is heeded, and keeps track of the routers among
// the senders. A link earns nothing by having been open. Any thread may call it.
class Senders {
 public:
  enum class Trust : uint8_t {
    // It may reach the node's groups.
    kTrusted,
    // It may only ask the node itself. It is of another cluster or era, or is a node whose run is
    // not known to continue its history.
    kUnknown,
    // It does not run at the cluster's level.
    kTooOld,
  };

  Senders(NodeId self, uint64_t run, PeerHistories& histories)
      : self_(self), run_(run), histories_(histories) {}

  // Until the first, all are unknown.
  void SetCatalog(cluster::CatalogPtr catalog);
  Trust Check(const net::Link& link, const wire::Frame& frame, Instant now);
  // What to tell a sender that is too old.
  std::string Refusal(const wire::Frame& frame) const;
  void OnClosed(const net::Link& link);

  std::vector<wire::Router> Routers(Instant now) const;

 private:
  struct Dialler {
    wire::Router router;
    // Until when it counts as a router.
    Instant router_until = Instant::min();
    bool is_node = false;
    bool turned_away = false;
  };

  Trust TrustOf(const wire::Frame& frame);
  static void Recognise(const net::Link& link, const wire::Frame& frame, Instant now,
                        Dialler& dialler);

  const NodeId self_;
  const uint64_t run_;
  PeerHistories& histories_;
  mutable std::mutex mu_;                                    // Comes before that of histories_.
  cluster::CatalogPtr catalog_;                              // Guarded by mu_.
  absl::flat_hash_map<const net::Link*, Dialler> diallers_;  // Guarded by mu_.
};

// Takes the frames that arrive on one loop, and passes each message to the loop of its group.
class Inbox final : public net::LinkHandler {
 public:
  // `handle_on_main` is given the requests that are for the node, and not for one of its groups.
  Inbox(const ReplicaLoops& loops, size_t own, Senders& senders,
        std::function<void(Call)> handle_on_main);

  void OnFrame(const std::shared_ptr<net::Link>& link, std::string_view bytes) override;
  void OnClosed(const std::shared_ptr<net::Link>& link) override;

 private:
  // Takes out of the frame, and answers, whatever its sender may not say.
  void Filter(const net::Link& link, wire::Frame& frame, cluster::FrameWriter& writer);
  void Dispatch(size_t loop, wire::Frame& frame,
                const std::shared_ptr<cluster::FrameWriter>& writer);

  const ReplicaLoops& loops_;
  size_t own_;
  Senders& senders_;
  std::function<void(Call)> handle_on_main_;
  // Kept from one to the next, so that parsing allocates less.
  wire::Frame frame_;
  // For each link, one writer for each loop.
  absl::flat_hash_map<net::Link*, std::vector<std::shared_ptr<cluster::FrameWriter>>> writers_;
  // Bytes of frames that other loops have yet to finish with.
  std::atomic<size_t> forwarded_bytes_ = 0;
};

}  // namespace roundel::node
