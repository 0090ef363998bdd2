#include "node/peers.h"

namespace roundel::node {

Peers::Peers(net::Worker worker, cluster::Signer signer, std::function<void(NodeId)> on_down)
    : worker_(worker), signer_(std::move(signer)), on_down_(std::move(on_down)) {}

const std::string* Peers::Learnt(NodeId node) const {
  const auto found = addresses_.find(node);
  return found == addresses_.end() ? nullptr : &found->second;
}

cluster::Connection* Peers::To(const cluster::Catalog& catalog, NodeId node, Lane lane) {
  const std::string* address = Learnt(node);
  if (address == nullptr) {
    const wire::Member* member = catalog.FindMember(node);
    if (member == nullptr) return nullptr;
    address = &member->address();
  }
  Dialled& dialled = current_[{node, lane}];
  if (dialled.connection == nullptr || dialled.address != *address) {
    dialled.address = *address;
    dialled.connection = &connections_.emplace_back(worker_, *address, signer_, [this, node, lane] {
      if (lane != Lane::kSnapshots) on_down_(node);
    });
  }
  return dialled.connection;
}

}  // namespace roundel::node
