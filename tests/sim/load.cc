#include "tests/sim/load.h"

namespace roundel::sim {

SteadyLoad::SteadyLoad(Cluster& cluster, std::string table, Kind kind, int keys, int per_second)
    : cluster_(cluster), table_(std::move(table)) {
  set_rate(per_second);
  tasks_.Spawn(Offer(kind, keys));
}

double SteadyLoad::Measure(Duration duration) {
  units_ = 0;
  throttled_ = 0;
  cluster_.world().RunFor(duration);
  return units_ / Seconds(duration);
}

template <typename Request>
Task<> SteadyLoad::Send(Request request) {
  RouterHost& router = cluster_.routers()[++sent_ % cluster_.routers().size()];
  const ResultOf<Request> result = co_await router.Send(std::move(request));
  if (result.ok()) units_ += result->consumed.units;
  if (!absl::IsResourceExhausted(result.status())) co_return;
  ++throttled_;
  silent_until_ = cluster_.loop().Now() + backoff_;
}

Task<> SteadyLoad::Offer(Kind kind, int keys) {
  for (;; co_await Sleep(cluster_.loop(), interval_)) {
    if (cluster_.loop().Now() < silent_until_) continue;
    const Key key{table_, std::to_string(cluster_.world().Below(keys))};
    if (kind == Kind::kPut) {
      tasks_.Spawn(Send(Put(key, 0, padding_)));
    } else {
      router::GetItemRequest get = Get(key);
      get.consistent_read = kind == Kind::kStrongGet;
      tasks_.Spawn(Send(std::move(get)));
    }
  }
}

}  // namespace roundel::sim
