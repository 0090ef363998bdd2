#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <memory>
#include <optional>

#include "tests/sim/cluster.h"
#include "tests/sim/requests.h"

namespace roundel::sim {

inline constexpr PartitionId kFirstPartition{1};

template <typename Message, typename Predicate>
void EraseIf(google::protobuf::RepeatedPtrField<Message>& messages, Predicate picked) {
  for (int i = messages.size() - 1; i >= 0; --i) {
    if (picked(messages[i])) messages.DeleteSubrange(i, 1);
  }
}

using RequestEdit = std::function<void(const Network::Hop&, wire::Request&)>;

// Until the next tap. A request that `edit` clears is lost.
inline void EditRequests(Cluster& cluster, RequestEdit edit) {
  cluster.network().set_tap([edit = std::move(edit)](const Network::Hop& hop, wire::Frame& frame) {
    auto& requests = *frame.mutable_requests();
    for (wire::Request& request : requests) edit(hop, request);
    EraseIf(requests, [](const wire::Request& request) { return request.call() == 0; });
  });
}

// A cluster with one table, whose routers have found the leader of `key`'s partition. Times in a
// scenario are simulated, and so exact.
class Scenario : public Cluster {
 public:
  explicit Scenario(const Shape& shape = {.partitions = 1}, uint64_t seed = 1)
      : Cluster(seed, shape) {
    EXPECT_EQ(Execute(Create(key.table)).status(), absl::OkStatus());
    for (int router = 0; router < shape.routers; ++router) Do(Delete(key), router);
  }

  void Wait(Duration duration) { world().RunFor(duration); }

  // Expects success.
  template <typename Request>
  router::ResponseTo<Request> Do(Request request, int router = 0) {
    ResultOf<Request> result = Execute(std::move(request), router);
    EXPECT_EQ(result.status(), absl::OkStatus()) << router::Row<Request>::kOperation.name;
    return std::move(result).value_or(router::ResponseTo<Request>());
  }
  Value Read(int router = 0) { return ValueOf(Do(Get(key), router).item); }
  Value Increment(const std::string& request_id = {}, int router = 0) {
    return ValueOf(Do(Add(key, request_id), router).attributes);
  }

  // Sends the request now. Await gives its result, and must be called.
  template <typename Request>
  Task<ResultOf<Request>> Begin(Request request, int router = 0,
                                Duration timeout = router::kDefaultTimeout) {
    Task<ResultOf<Request>> call = routers()[router].Send(std::move(request), timeout);
    call.Start();
    return call;
  }

  // The replicas of `key`'s partition. The first leads unless something has gone wrong.
  NodeHost& Replica(int rank) { return *ReplicasOf(partition())[rank]; }
  NodeHost& Leader() { return LeaderOf(partition()); }
  PartitionId partition() const { return {layout().PartitionOf(key.token()).id()}; }

  // Until the next tap, loses the replies that `lost` picks.
  void LoseReplies(std::function<bool(const Network::Hop&, const wire::Reply&)> lost) {
    network().set_tap([lost = std::move(lost)](const Network::Hop& hop, wire::Frame& frame) {
      EraseIf(*frame.mutable_replies(), [&](const wire::Reply& reply) { return lost(hop, reply); });
    });
  }
  void RemoveTap() { network().set_tap(nullptr); }

  const Key key{"items", "key"};
};

}  // namespace roundel::sim
