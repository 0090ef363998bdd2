#include "node/greeter.h"

#include <algorithm>

#include "base/log.h"
#include "cluster/layout.h"

namespace roundel::node {
namespace {

constexpr Duration kGreetingInterval = 1s;
constexpr Duration kGreetingTimeout = 1s;
// Also for a member that refuses connections: when a whole cluster starts, the one that knows
// better may be a moment behind.
constexpr Duration kLongestIntroduction = 1s;
constexpr Duration kShortestPause = 2ms;
constexpr Duration kLongestPauseInIntroduction = 50ms;

}  // namespace

Greeter::Greeter(const wire::Member& self, Loop& loop, cluster::Client& client, OwnHistory& own,
                 PeerHistories& peers, Listener listener)
    : self_(self),
      loop_(loop),
      client_(client),
      own_(own),
      peers_(peers),
      listener_(std::move(listener)) {}

// A twin is looked for before anyone is greeted. Peers cannot tell a fresh copy of an idle node
// from that node's next run, and would take its side against the original.
Task<> Greeter::Introduce() {
  std::vector<Task<absl::Status>> probes;
  probes.push_back(Probe(self_.address()));
  const wire::Member* recorded = client_.catalog()->FindMember({self_.id()});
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

Task<absl::Status> Greeter::Probe(std::string address) {
  wire::Request request;
  request.mutable_describe_node()->mutable_greeting();
  const auto reply = co_await client_.CallNode(address, request, loop_.Now() + kGreetingTimeout);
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

void Greeter::OnCatalog() {
  if (stage_ == Stage::kProbing) return;
  wanted_ = Addresses();
  for (const std::string& address : wanted_) {
    if (greeting_.insert(address).second) tasks_.Spawn(KeepGreeting(address));
  }
}

std::set<std::string> Greeter::Addresses() const {
  const wire::Cluster& cluster = client_.catalog()->cluster();
  std::set<std::string> addresses(client_.seeds().begin(), client_.seeds().end());
  addresses.insert(cluster.given_up_addresses().begin(), cluster.given_up_addresses().end());
  for (const wire::Member& member : cluster.members()) {
    if (member.id() != self_.id()) addresses.insert(member.address());
  }
  addresses.erase(self_.address());
  return addresses;
}

bool Greeter::AllHaveAnswered() const {
  return std::ranges::all_of(
      client_.catalog()->cluster().members(), [&](const wire::Member& other) {
        return other.id() == self_.id() || other.dead() || nodes_heard_.contains({other.id()}) ||
               addresses_heard_.contains(other.address());
      });
}

Task<> Greeter::KeepGreeting(std::string address) {
  for (Duration pause = kShortestPause; wanted_.contains(address);) {
    const bool answered = co_await Greet(address);
    const Duration longest =
        stage_ == Stage::kServing ? kGreetingInterval : kLongestPauseInIntroduction;
    pause = answered ? kGreetingInterval : std::min(2 * pause, longest);
    co_await Sleep(loop_, pause);
  }
  greeting_.erase(address);
}

Task<bool> Greeter::Greet(std::string address) {
  wire::Request request;
  *request.mutable_describe_node()->mutable_sender() = self_;
  const auto& members = client_.catalog()->cluster().members();
  const auto member = std::ranges::find(members, address, &wire::Member::address);
  *request.mutable_describe_node()->mutable_greeting() =
      NewGreeting({member != members.end() ? member->id() : 0});
  const auto reply = co_await client_.CallNode(address, request, loop_.Now() + kGreetingTimeout);
  if (reply.ok() && reply->outcome() == wire::INVALID) {
    listener_.on_mistake(absl::FailedPreconditionError(reply->message()));
  }
  if (!reply.ok() || !reply->has_node()) co_return false;

  const wire::NodeDescription& node = reply->node();
  const NodeId id{node.member().id()};
  const wire::Cluster& ours = client_.catalog()->cluster();
  nodes_heard_.insert(id);
  if (node.cluster() == 0) co_return false;
  const bool first = addresses_heard_.insert(address).second;
  if (node.cluster() != ours.id()) {
    if (first && std::ranges::count(client_.seeds(), address) > 0) {
      foreign_seeds_.emplace_back(address, node.cluster());
    }
  } else if (id.value != self_.id() && !cluster::WasGivenUp(ours, id)) {
    met_own_cluster_ = true;
    if (node.sender_given_up()) listener_.on_unfit_folder(wire::OwnRecord::GIVEN_UP);
    Meet(node.member(), node.has_greeting() ? &node.greeting() : nullptr);
  }
  co_return true;
}

// Seeds go stale, and their addresses are used again. So only most of them together stop a node,
// and only one that has found nobody of its own cluster. One that needs nobody is stopped only at
// its start.
Task<> Greeter::JudgeSeeds() {
  const std::vector<std::string>& seeds = client_.seeds();
  const size_t others = seeds.size() - std::ranges::count(seeds, self_.address());
  size_t reported = 0;
  for (bool starting = true;; starting = false) {
    co_await Sleep(loop_, kGreetingInterval);
    const wire::Cluster& ours = client_.catalog()->cluster();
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
                  client_.catalog()->cluster().id(), foreign_seeds_.front().second)));
}

bool Greeter::Answer(const wire::DescribeNode& request, wire::NodeDescription& answer) {
  if (stage_ == Stage::kProbing) return false;
  const NodeId sender{request.sender().id()};
  if (cluster::WasGivenUp(client_.catalog()->cluster(), sender)) {
    answer.set_sender_given_up(true);
  } else if (sender.value != self_.id()) {
    met_own_cluster_ = true;
    Meet(request.sender(), request.has_greeting() ? &request.greeting() : nullptr);
    *answer.mutable_greeting() = NewGreeting(sender);
  }
  return true;
}

wire::Greeting Greeter::NewGreeting(NodeId to) const {
  wire::Greeting greeting;
  *greeting.mutable_history() = own_.Describe();
  greeting.set_undisputed(
      std::ranges::all_of(client_.catalog()->cluster().members(), [&](const wire::Member& other) {
        return other.id() == self_.id() || other.dead() || agreeing_.contains({other.id()});
      }));
  greeting.set_era(client_.catalog()->era());
  greeting.set_unix_micros(loop_.WallClock().time_since_epoch() / 1us);
  greeting.set_to(to.value);
  *greeting.mutable_remembered() = peers_.LastRunOf(to);
  return greeting;
}

void Greeter::Meet(const wire::Member& member, const wire::Greeting* greeting) {
  const NodeId id{member.id()};
  if (greeting == nullptr) {
    listener_.on_member(member, std::nullopt);
    return;
  }
  if (greeting->to() == self_.id()) {
    if (Continues(own_.Describe(), greeting->remembered())) {
      agreeing_.insert(id);
    } else if (peers_.Disputes(id, greeting->history())) {
      OnDispute(id);
    } else {
      listener_.on_unfit_folder(wire::OwnRecord::OUTDATED);
      return;
    }
  }
  if (peers_.Meet(id, *greeting)) {
    listener_.on_member(member, WallTime(std::chrono::microseconds(greeting->unix_micros())));
    if (greeting->era() > client_.catalog()->era()) tasks_.Spawn(CatchUpWith(member.address()));
  }
}

// Each takes the other for a copy, so two copies of the cluster have run. The smaller side stops,
// and keeps its data, since nobody here can tell which side is the real one.
void Greeter::OnDispute(NodeId peer) {
  disputing_.insert(peer);
  if (2 * std::ssize(disputing_) <= client_.catalog()->cluster().members_size()) return;
  listener_.on_mistake(absl::FailedPreconditionError(
      "the data folder has run with other copies of the folders of most members; put the right "
      "folders back, or empty this one"));
}

// The catalog of a later era says whether this node has a place in it.
Task<> Greeter::CatchUpWith(std::string address) { co_await client_.CopyFrom(std::move(address)); }

}  // namespace roundel::node
