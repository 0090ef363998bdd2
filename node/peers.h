#pragma once

#include <functional>
#include <list>
#include <map>
#include <string>

#include "cluster/catalog.h"
#include "cluster/connection.h"

namespace roundel::node {

// One loop's links to the other nodes. Each kind of traffic has a connection of its own, so that
// heartbeats never queue behind entries, nor entries behind a snapshot.
class Peers {
 public:
  enum class Lane : uint8_t { kControl, kEntries, kSnapshots };

  // `on_down` hears when a node's link for control or entries breaks.
  Peers(net::Worker worker, cluster::Signer signer, std::function<void(NodeId)> on_down);

  // A member's own word for where it is, which outranks the catalog's: after every node has moved,
  // the catalog cannot be corrected until they have found each other.
  void Learn(const wire::Member& member) { addresses_[{member.id()}] = member.address(); }
  // Null if the member has not said.
  const std::string* Learnt(NodeId node) const;

  // Null for a node that is not a member.
  cluster::Connection* To(const cluster::Catalog& catalog, NodeId node, Lane lane);

 private:
  struct Dialled {
    std::string address;
    cluster::Connection* connection = nullptr;
  };

  net::Worker worker_;
  cluster::Signer signer_;
  std::function<void(NodeId)> on_down_;
  std::map<NodeId, std::string> addresses_;
  std::map<std::pair<NodeId, Lane>, Dialled> current_;
  // Those to old addresses too, as a connection must last until its loop stops.
  std::list<cluster::Connection> connections_;
};

}  // namespace roundel::node
