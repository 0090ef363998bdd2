#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "cluster/outlet.h"
#include "node/senders.h"
#include "node/shards.h"

namespace roundel::node {

// Takes the frames that arrive on one shard's loop, and passes each message to its group's shard.
class Inbox final : public net::LinkHandler {
 public:
  // `handle_at_home` is given the requests that are for the node, and not for one of its groups.
  Inbox(const Shards& shards, size_t own, Senders& senders,
        std::function<void(Call)> handle_at_home);

  void OnFrame(const std::shared_ptr<net::Link>& link, std::string_view bytes) override;
  void OnClosed(const std::shared_ptr<net::Link>& link) override;

 private:
  // Takes out of the frame, and answers, whatever its sender may not say.
  void Screen(const net::Link& link, wire::Frame& frame, cluster::Outlet& outlet);
  void Deliver(size_t shard, wire::Frame& frame, const std::shared_ptr<cluster::Outlet>& outlet);

  const Shards& shards_;
  size_t own_;
  Senders& senders_;
  std::function<void(Call)> handle_at_home_;
  // For each link, one outlet for each shard.
  absl::flat_hash_map<net::Link*, std::vector<std::shared_ptr<cluster::Outlet>>> outlets_;
  // Bytes of frames that other shards have yet to finish with.
  std::atomic<size_t> forwarded_bytes_ = 0;
};

}  // namespace roundel::node
