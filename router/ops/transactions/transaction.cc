#include "router/ops/transactions/transaction.h"

#include <algorithm>
#include <utility>

#include "router/ops/items/key_use.h"

namespace roundel::router {

absl::StatusOr<wire::Request*> TransactionPlan::Add(const Table& table, const std::string& key) {
  if (!distinct_.Add(table, key).ok()) {
    return Invalid("Transaction request cannot include multiple operations on one item");
  }
  tables_.emplace_back(table);
  keys_.push_back(key);
  faults_.emplace_back();
  return &AddToPart({catalog_.PartitionOf(item::TokenOf(key)).id()}, keys_.size() - 1);
}

wire::Request& TransactionPlan::AddToPart(PartitionId partition, size_t place) {
  const auto [entry, added] = part_of_.try_emplace(partition, parts_.size());
  if (added) parts_.push_back({partition, item::TokenOf(keys_[place])});
  Part& part = parts_[entry->second];
  part.places.push_back(place);
  return part.request;
}

void TransactionPlan::FollowSplits(const cluster::Proxy& proxy) {
  const auto partition_of = [&](size_t place) {
    return proxy.PartitionOf(item::TokenOf(keys_[place]));
  };
  const auto holds = [&](const Part& part) {
    return std::ranges::count(part.places, part.partition, partition_of) == std::ssize(part.places);
  };
  if (std::ranges::all_of(parts_, holds)) return;

  part_of_.clear();
  for (Part& old : std::exchange(parts_, {})) {
    for (int i = 0; i < std::ssize(old.places); ++i) {
      wire::Request& request = AddToPart(partition_of(old.places[i]), old.places[i]);
      if (old.request.has_prepare()) {
        *request.mutable_prepare()->add_writes() =
            std::move(*old.request.mutable_prepare()->mutable_writes(i));
      } else {
        *request.mutable_read_versions()->add_gets() = old.request.read_versions().gets(i);
      }
    }
  }
}

bool TransactionPlan::MetSplit(const Replies& replies) {
  return std::ranges::any_of(replies, [](const absl::StatusOr<wire::Reply>& reply) {
    return reply.ok() && reply->outcome() == wire::WRONG_RANGE;
  });
}

void TransactionPlan::Reject(const Table& table, const absl::Status& fault) {
  tables_.emplace_back(table);
  keys_.emplace_back();
  faults_.push_back(fault);
}

absl::Status TransactionPlan::status() const {
  if (std::ranges::all_of(faults_, &absl::Status::ok)) return absl::OkStatus();
  if (const auto empty = std::ranges::find_if(faults_, IsEmptyKey); empty != faults_.end()) {
    return *empty;
  }
  std::vector<CancellationReason> reasons;
  reasons.reserve(faults_.size());
  for (const absl::Status& fault : faults_) reasons.push_back(ReasonOf(fault));
  return TransactionCancelled(reasons);
}

std::vector<TransactionQueue::Item> TransactionPlan::items() const {
  std::vector<TransactionQueue::Item> items;
  items.reserve(keys_.size());
  for (size_t i = 0; i < keys_.size(); ++i) items.emplace_back(TableAt(i).id(), keys_[i]);
  return items;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): by value, as for every operation.
Task<TransactionPlan::Replies> TransactionPlan::Send(Context context) const {
  std::vector<Answer<wire::Reply>> calls;
  calls.reserve(parts_.size());
  for (const Part& part : parts_) {
    calls.push_back(Call(context, part.partition, part.request));
  }
  return WhenAll(std::move(calls));
}

absl::StatusOr<std::vector<wire::Reply>> TransactionPlan::ItemsOf(Replies replies) const {
  std::vector<wire::Reply> items(tables_.size());
  for (size_t i = 0; i < parts_.size(); ++i) {
    RETURN_IF_ERROR(replies[i].status());
    const std::vector<size_t>& places = parts_[i].places;
    if (replies[i]->outcome() != wire::CANCELLED) {
      RETURN_IF_ERROR(StatusOf(*replies[i], TableAt(places.front()).entry));
    }
    auto item = replies[i]->mutable_items()->begin();
    for (const size_t place : places) items[place] = std::move(*item++);
  }
  return items;
}

absl::Status TransactionPlan::StatusOfItems(const std::vector<wire::Reply>& items) const {
  if (std::ranges::count(items, wire::OK, &wire::Reply::outcome) == std::ssize(items)) {
    return absl::OkStatus();
  }
  std::vector<CancellationReason> reasons;
  reasons.reserve(items.size());
  for (size_t i = 0; i < items.size(); ++i) reasons.push_back(ReasonOf(items[i], TableAt(i).entry));
  return TransactionCancelled(reasons);
}

Duration ConflictPause(Loop& loop, int failures) {
  const Duration ceiling = 1ms * (1 << std::min(failures, 7));
  return Duration(loop.Random() % ceiling.count());
}

}  // namespace roundel::router
