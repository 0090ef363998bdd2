#pragma once

#include <absl/status/status.h>

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cluster/proxy.h"
#include "node/history.h"

namespace roundel::node {

// Exchanges a handshake with the seeds, the members and those that were given up, every second. By
// that, nodes learn where the others are, what their clocks say, and whether they themselves may
// run: not from an old copy of a folder, beside a twin, among another cluster's seeds, or after
// being given up. It belongs to the main loop.
class Handshaker {
 public:
  struct Listener {
    // Release 0.1.0 does not tell its clock.
    std::function<void(const wire::Member&, std::optional<WallTime> clock)> on_member;
    // The folder may never be used again.
    std::function<void(wire::OwnRecord::Refusal)> on_unfit_folder;
    // The node was started wrongly.
    std::function<void(absl::Status)> on_mistake;
  };

  // `proxy` must have a catalog, and `self` must last.
  Handshaker(const wire::Member& self, Loop& loop, cluster::Proxy& proxy, OwnHistory& own,
             PeerHistories& peers, Listener listener);

  // Begins, and waits until every member has had its chance to object. Only then may replicas run.
  Task<> Introduce();
  void OnCatalog();
  // Adds the answer to another node's handshake. False if it is too soon for one.
  bool Answer(const wire::DescribeNode& request, wire::NodeDescription& answer);

 private:
  enum class Stage : uint8_t { kProbing, kIntroducing, kServing };

  Task<absl::Status> Probe(std::string address);
  std::set<std::string> Addresses() const;
  bool AllHaveAnswered() const;
  Task<> KeepInTouch(std::string address);
  // Says whether a node of this cluster answered.
  Task<bool> Handshake(std::string address);
  Task<> JudgeSeeds();
  wire::Handshake NewHandshake(NodeId to) const;
  void Meet(const wire::Member& member, const wire::Handshake* handshake);
  void OnDispute(NodeId peer);
  Task<> CatchUpWith(std::string address);

  const wire::Member& self_;
  Loop& loop_;
  cluster::Proxy& proxy_;
  OwnHistory& own_;
  PeerHistories& peers_;
  Listener listener_;
  Stage stage_ = Stage::kProbing;
  std::set<std::string> wanted_;
  // Those that have a task.
  std::set<std::string> handshake_;
  std::set<NodeId> nodes_heard_;
  std::set<std::string> addresses_heard_;
  // Those that find this node's history to continue what they remember, and those that do not and
  // are themselves disputed.
  std::set<NodeId> agreeing_;
  std::set<NodeId> disputing_;
  // With their clusters' ids.
  std::vector<std::pair<std::string, uint64_t>> foreign_seeds_;
  bool met_own_cluster_ = false;
  TaskScope tasks_;
};

}  // namespace roundel::node
