#include "node/greeter.h"

#include <algorithm>

namespace roundel::node {

absl::Status GivenUp() {
  return absl::FailedPreconditionError(
      "this node was given up by `roundel recover`, and may hold writes that the cluster lacks; to "
      "add the machine again, start it with an empty folder");
}

Greeter::Greeter(wire::Member self, const std::vector<std::string>& seeds, Loop& loop,
                 cluster::Client& client, Listener listener)
    : self_(std::move(self)), loop_(loop), client_(client), listener_(std::move(listener)) {
  for (const std::string& seed : seeds) {
    if (seed == self_.address()) continue;
    ++other_seeds_;
    tasks_.Spawn(Greet(seed, {}));
  }
  const cluster::CatalogPtr& catalog = client.catalog();
  for (const wire::Member& member : catalog->cluster().members()) {
    if (member.id() != self_.id() && std::ranges::count(seeds, member.address()) == 0) {
      tasks_.Spawn(Greet(member.address(), {member.id()}));
    }
  }
}

Task<> Greeter::Greet(std::string address, NodeId member) {
  wire::Request request;
  *request.mutable_describe_node()->mutable_sender() = self_;
  const ClusterId ours{client_.catalog()->cluster().id()};
  const auto unmet = [&] {
    return member == NodeId{} ||
           (!greeted_.contains(member) && client_.catalog()->FindMember(member) != nullptr);
  };
  for (Duration pause = 10ms; unmet(); pause = std::min<Duration>(pause * 2, 1s)) {
    const auto reply = co_await client_.CallNode(address, request, loop_.Now() + 2s);
    const ClusterId theirs{reply.ok() ? reply->node().cluster() : 0};
    if (theirs == ours) {
      if (reply->node().sender_given_up()) listener_.on_refusal(GivenUp());
      greeted_.insert({reply->node().member().id()});
      listener_.on_member(reply->node().member());
      co_return;
    }
    if (theirs != ClusterId{}) {
      // One seed that was set up wrongly must not be able to stop the others.
      if (member == NodeId{} && ++foreign_seeds_ == other_seeds_ / 2 + 1) {
        listener_.on_refusal(absl::FailedPreconditionError(fmt::format(
            "the data folder belongs to another cluster ({:016x}) than the seeds do ({:016x}); "
            "check --data-dir and --seeds",
            ours.value, theirs.value)));
      }
      co_return;
    }
    co_await Sleep(loop_, pause);
  }
}

}  // namespace roundel::node
