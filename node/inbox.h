#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "cluster/frame_writer.h"
#include "node/replica_loops.h"
#include "node/senders.h"

namespace roundel::node {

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
  void Screen(const net::Link& link, wire::Frame& frame, cluster::FrameWriter& writer);
  void Deliver(size_t loop, wire::Frame& frame,
               const std::shared_ptr<cluster::FrameWriter>& writer);

  const ReplicaLoops& loops_;
  size_t own_;
  Senders& senders_;
  std::function<void(Call)> handle_on_main_;
  // For each link, one writer for each loop.
  absl::flat_hash_map<net::Link*, std::vector<std::shared_ptr<cluster::FrameWriter>>> writers_;
  // Bytes of frames that other loops have yet to finish with.
  std::atomic<size_t> forwarded_bytes_ = 0;
};

}  // namespace roundel::node
