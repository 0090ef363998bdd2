#include "tests/sim/relay.h"

#include "base/status.h"
#include "tests/sim/transfers.h"

namespace roundel::sim {
namespace {

constexpr size_t kPlaces = 4;

router::TransactWriteItemsRequest Pass(const Key& from, const Key& to) {
  using enum router::TransactWrite::Kind;
  router::TransactWrite leave{kDelete, from.table, from.AsItem()};
  leave.condition_expression = "attribute_exists(p)";
  return {.writes = {leave, {kPut, to.table, to.AsItem()}}};
}

}  // namespace

Relay::Relay(Cluster& cluster) : Workload(cluster, Create("relay")) {
  while (places_.size() < kPlaces) places_.push_back({table(), std::to_string(world().Random())});
  const absl::Status placed = cluster.Execute(Put(places_[holder_], 0)).status();
  if (!placed.ok()) Fail(placed.ToString());
}

Task<> Relay::Step() {
  if (world().OneIn(2)) {
    const auto seen = co_await Send(GetAll(places_));
    if (seen.ok()) NoteHolder(*seen);
    co_return;
  }
  const size_t next = (holder_ + 1 + world().Below(kPlaces - 1)) % kPlaces;
  const auto passed = co_await Send(Pass(places_[holder_], places_[next]));
  if (!passed.ok()) co_return;
  holder_ = next;
  world().Count("batons passed");
}

absl::Status Relay::Check() {
  world().RunFor(kLongestLock);
  ASSIGN_OR_RETURN(const auto seen, cluster().Execute(GetAll(places_)));
  NoteHolder(seen);
  return absl::OkStatus();
}

void Relay::NoteHolder(const router::TransactGetItemsResponse& seen) {
  int batons = 0;
  for (size_t place = 0; place < seen.items.size(); ++place) {
    if (!seen.items[place]) continue;
    holder_ = place;
    ++batons;
  }
  if (batons != 1) Fail(fmt::format("a read saw {} batons", batons));
}

}  // namespace roundel::sim
