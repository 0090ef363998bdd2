#pragma once

#include <absl/status/status.h>

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "cluster/client.h"

namespace roundel::node {

// Why a node that the cluster has recovered without must not run.
absl::Status GivenUp();

// When a node starts, tells the seeds and the other members where it is now, and learns the same of
// them. It also finds out if the seeds are another cluster than the one in the node's folder.
class Greeter {
 public:
  struct Listener {
    std::function<void(const wire::Member&)> on_member;
    std::function<void(absl::Status)> on_refusal;
  };

  // `client` must have a catalog.
  Greeter(wire::Member self, const std::vector<std::string>& seeds, Loop& loop,
          cluster::Client& client, Listener listener);

 private:
  // `member` is whom to expect at an address that is not a seed's.
  Task<> Greet(std::string address, NodeId member);

  wire::Member self_;
  Loop& loop_;
  cluster::Client& client_;
  Listener listener_;
  std::set<NodeId> greeted_;
  size_t other_seeds_ = 0;
  size_t foreign_seeds_ = 0;
  TaskScope tasks_;
};

}  // namespace roundel::node
