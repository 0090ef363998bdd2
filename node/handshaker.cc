#include "node/handshaker.h"

#include <algorithm>

#include "base/log.h"
#include "cluster/layout.h"

namespace roundel::node {
namespace {

constexpr Duration kHandshakeInterval = 1s;
constexpr Duration kHandshakeTimeout = 1s;
// Also for a member that refuses connections: when a whole cluster starts, the one that knows
// better may be a moment behind.
constexpr Duration kLongestIntroduction = 1s;
constexpr Duration kShortestPause = 2ms;
constexpr Duration kLongestPauseInIntroduction = 50ms;

}  // namespace

Handshaker::Handshaker(const wire::Member& self, Loop& loop, cluster::Proxy& proxy, OwnHistory& own,
                       PeerHistories& peers, Listener listener)
    : self_(self),
      loop_(loop),
      proxy_(proxy),
      own_(own),
      peers_(peers),
      listener_(std::move(listener)) {}

// A twin is looked for before anyone is greeted. Peers cannot tell a fresh copy of an idle node
// from that node's next run, and would take its side against the original.
Task<> Handshaker::Introduce() {
  std::vector<Task<absl::Status>> probes;
  probes.push_back(Probe(self_.address()));
  const wire::Member* recorded = proxy_.catalog()->FindMember({self_.id()});
  if (recorded != nullptr && recorded->address() != self_.address()) {
    probes.push_back(Probe(recorded->address()));
  }
  const std::vector<absl::Status> findings = co_await WhenAll(std::move(probes));
  for (const absl::Status& finding : findings) {
    if (finding.ok()) continue;
    own_.Retract();
    listener_.on_mistake(finding);
    co_return;
  }

  stage_ = Stage::kIntroducing;
  OnCatalog();
  tasks_.Spawn(JudgeSeeds());
  const Instant deadline = loop_.Now() + kLongestIntroduction;
  while (!AllHaveAnswered() && loop_.Now() < deadline) co_await Sleep(loop_, kShortestPause);
  stage_ = Stage::kServing;
}

Task<absl::Status> Handshaker::Probe(std::string address) {
  wire::Request request;
  request.mutable_describe_node()->mutable_handshake();
  const auto reply = co_await proxy_.CallNode(address, request, loop_.Now() + kHandshakeTimeout);
  if (!reply.ok() || !reply->has_node() || reply->node().run() == own_.run()) {
    co_return absl::OkStatus();
  }
  if (reply->node().member().id() == self_.id()) {
    co_return absl::FailedPreconditionError(
        fmt::format("the data folder is a copy of that of the node at {}, which is running; to add "
                    "a node, start it with an empty folder",
                    address));
  }
  if (address != self_.address()) co_return absl::OkStatus();
  co_return absl::FailedPreconditionError(fmt::format(
      "another node answers at {}, which this one advertises; check --advertise", address));
}

void Handshaker::OnCatalog() {
  if (stage_ == Stage::kProbing) return;
  wanted_ = Addresses();
  for (const std::string& address : wanted_) {
    if (handshake_.insert(address).second) tasks_.Spawn(KeepInTouch(address));
  }
}

std::set<std::string> Handshaker::Addresses() const {
  const wire::Cluster& cluster = proxy_.catalog()->cluster();
  std::set<std::string> addresses(proxy_.seeds().begin(), proxy_.seeds().end());
  addresses.insert(cluster.given_up_addresses().begin(), cluster.given_up_addresses().end());
  for (const wire::Member& member : cluster.members()) {
    if (member.id() != self_.id()) addresses.insert(member.address());
  }
  addresses.erase(self_.address());
  return addresses;
}

bool Handshaker::AllHaveAnswered() const {
  return std::ranges::all_of(proxy_.catalog()->cluster().members(), [&](const wire::Member& other) {
    return other.id() == self_.id() || other.dead() || nodes_heard_.contains({other.id()}) ||
           addresses_heard_.contains(other.address());
  });
}

Task<> Handshaker::KeepInTouch(std::string address) {
  for (Duration pause = kShortestPause; wanted_.contains(address);) {
    const bool answered = co_await Handshake(address);
    const Duration longest =
        stage_ == Stage::kServing ? kHandshakeInterval : kLongestPauseInIntroduction;
    pause = answered ? kHandshakeInterval : std::min(2 * pause, longest);
    co_await Sleep(loop_, pause);
  }
  handshake_.erase(address);
}

Task<bool> Handshaker::Handshake(std::string address) {
  wire::Request request;
  *request.mutable_describe_node()->mutable_sender() = self_;
  const auto& members = proxy_.catalog()->cluster().members();
  const auto member = std::ranges::find(members, address, &wire::Member::address);
  *request.mutable_describe_node()->mutable_handshake() =
      NewHandshake({member != members.end() ? member->id() : 0});
  const auto reply = co_await proxy_.CallNode(address, request, loop_.Now() + kHandshakeTimeout);
  if (reply.ok() && reply->outcome() == wire::INVALID) {
    listener_.on_mistake(absl::FailedPreconditionError(reply->message()));
  }
  if (!reply.ok() || !reply->has_node()) co_return false;

  const wire::NodeDescription& node = reply->node();
  const NodeId id{node.member().id()};
  const wire::Cluster& ours = proxy_.catalog()->cluster();
  nodes_heard_.insert(id);
  if (node.cluster() == 0) co_return false;
  const bool first = addresses_heard_.insert(address).second;
  if (node.cluster() != ours.id()) {
    if (first && std::ranges::count(proxy_.seeds(), address) > 0) {
      foreign_seeds_.emplace_back(address, node.cluster());
    }
  } else if (id.value != self_.id() && !cluster::WasGivenUp(ours, id)) {
    met_own_cluster_ = true;
    if (node.sender_given_up()) listener_.on_unfit_folder(wire::OwnRecord::GIVEN_UP);
    Meet(node.member(), node.has_handshake() ? &node.handshake() : nullptr);
  }
  co_return true;
}

// Seeds go stale, and their addresses are used again. So only most of them together stop a node,
// and only one that has found nobody of its own cluster. One that needs nobody is stopped only at
// its start.
Task<> Handshaker::JudgeSeeds() {
  const std::vector<std::string>& seeds = proxy_.seeds();
  const size_t others = seeds.size() - std::ranges::count(seeds, self_.address());
  size_t reported = 0;
  for (bool starting = true;; starting = false) {
    co_await Sleep(loop_, kHandshakeInterval);
    const wire::Cluster& ours = proxy_.catalog()->cluster();
    const bool lost = !met_own_cluster_ && (starting || ours.members_size() > 1);
    if (lost && foreign_seeds_.size() > others / 2) break;
    for (; reported < foreign_seeds_.size(); ++reported) {
      LogWarning("the seed {} belongs to another cluster; check --seeds",
                 foreign_seeds_[reported].first);
    }
  }
  listener_.on_mistake(absl::FailedPreconditionError(
      fmt::format("the data folder belongs to another cluster ({:016x}) than the seeds do "
                  "({:016x}); check --data-dir and --seeds",
                  proxy_.catalog()->cluster().id(), foreign_seeds_.front().second)));
}

bool Handshaker::Answer(const wire::DescribeNode& request, wire::NodeDescription& answer) {
  if (stage_ == Stage::kProbing) return false;
  const NodeId sender{request.sender().id()};
  if (cluster::WasGivenUp(proxy_.catalog()->cluster(), sender)) {
    answer.set_sender_given_up(true);
  } else if (sender.value != self_.id()) {
    met_own_cluster_ = true;
    Meet(request.sender(), request.has_handshake() ? &request.handshake() : nullptr);
    *answer.mutable_handshake() = NewHandshake(sender);
  }
  return true;
}

wire::Handshake Handshaker::NewHandshake(NodeId to) const {
  wire::Handshake handshake;
  *handshake.mutable_history() = own_.Describe();
  handshake.set_undisputed(
      std::ranges::all_of(proxy_.catalog()->cluster().members(), [&](const wire::Member& other) {
        return other.id() == self_.id() || other.dead() || agreeing_.contains({other.id()});
      }));
  handshake.set_era(proxy_.catalog()->era());
  handshake.set_unix_micros(loop_.WallClock().time_since_epoch() / 1us);
  handshake.set_to(to.value);
  *handshake.mutable_remembered() = peers_.LastRunOf(to);
  return handshake;
}

void Handshaker::Meet(const wire::Member& member, const wire::Handshake* handshake) {
  const NodeId id{member.id()};
  if (handshake == nullptr) {
    listener_.on_member(member, std::nullopt);
    return;
  }
  if (handshake->to() == self_.id()) {
    if (Continues(own_.Describe(), handshake->remembered())) {
      agreeing_.insert(id);
    } else if (peers_.Disputes(id, handshake->history())) {
      OnDispute(id);
    } else {
      listener_.on_unfit_folder(wire::OwnRecord::OUTDATED);
      return;
    }
  }
  if (peers_.Meet(id, *handshake)) {
    listener_.on_member(member, WallTime(std::chrono::microseconds(handshake->unix_micros())));
    if (handshake->era() > proxy_.catalog()->era()) tasks_.Spawn(CatchUpWith(member.address()));
  }
}

// Each takes the other for a copy, so two copies of the cluster have run. The smaller side stops,
// and keeps its data, since nobody here can tell which side is the real one.
void Handshaker::OnDispute(NodeId peer) {
  disputing_.insert(peer);
  if (2 * std::ssize(disputing_) <= proxy_.catalog()->cluster().members_size()) return;
  listener_.on_mistake(absl::FailedPreconditionError(
      "the data folder has run with other copies of the folders of most members; put the right "
      "folders back, or empty this one"));
}

// The catalog of a later era says whether this node has a place in it.
Task<> Handshaker::CatchUpWith(std::string address) {
  co_await proxy_.CopyFrom(std::move(address));
}

}  // namespace roundel::node
