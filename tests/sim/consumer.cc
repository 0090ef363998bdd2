#include "tests/sim/consumer.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/status.h"
#include "item/codec.h"

namespace roundel::sim {
namespace {

using Event = router::StreamRecord::Event;

bool WasDue(const router::StreamRecord& record) {
  const item::Item old = record.old_image ? record.old_image->Decode() : item::Item();
  const item::Value* value = old.Find(kExpiresAt);
  const item::Number* due = value != nullptr ? value->As<item::Number>() : nullptr;
  const auto written = std::chrono::floor<std::chrono::seconds>(record.written.time_since_epoch());
  return due != nullptr && *due <= item::Number(written.count());
}

// Null if there is nothing wrong with a record of an item that was last seen as `before`.
const char* FlawIn(const router::StreamRecord& record,
                   const std::optional<item::EncodedItem>& before) {
  if (record.old_image != before) return "does not follow from the item's last record";
  if (record.old_image == record.new_image) return "changes nothing";
  if ((record.event == Event::kInsert) == record.old_image.has_value() ||
      (record.event == Event::kRemove) == record.new_image.has_value()) {
    return "names the wrong event";
  }
  if (record.expired && (record.new_image || !WasDue(record))) return "expires an item early";
  return nullptr;
}

// Gives the items that are left, encoded.
absl::StatusOr<std::set<std::string>> Replay(const std::vector<router::StreamRecord>& records) {
  std::map<std::string, uint64_t> last_in_shard;
  std::map<std::string, std::optional<item::EncodedItem>> items;
  for (const router::StreamRecord& record : records) {
    const uint64_t sequence = record.sequence_number;
    const char* flaw =
        FlawIn(record, std::exchange(items[item::EncodeItem(record.key)], record.new_image));
    if (std::exchange(last_in_shard[record.shard_id], sequence) >= sequence) {
      flaw = "is out of order";
    }
    if (flaw == nullptr) continue;
    return absl::DataLossError(fmt::format("record {} of {} {}", sequence, record.shard_id, flaw));
  }
  std::set<std::string> left;
  for (const auto& [key, item] : items) {
    if (item) left.emplace(item->bytes());
  }
  return left;
}

}  // namespace

Consumer::Consumer(Cluster& cluster, router::StreamName stream) : cluster_(cluster) {
  const auto described = cluster.Execute(router::DescribeStreamRequest{std::move(stream)});
  CHECK(described.ok(), described.status().ToString());
  stream_ = described->stream.name;
  auto first = cluster.Await(FindShards(cluster.routers().front(), std::nullopt));
  CHECK(first.ok(), first.status().ToString());
  shards_ = *std::move(first);
}

Task<absl::StatusOr<std::vector<Consumer::Shard>>> Consumer::FindShards(
    RouterHost& router, std::optional<std::string> parent) {
  const router::DescribeStreamRequest describe{.stream = stream_, .parent_shard_id = parent};
  CO_ASSIGN_OR_RETURN(const auto described, co_await router.Send(describe));
  std::vector<Shard> found;
  for (const router::ShardDescription& shard : described.shards) {
    if (shard.parent_shard_id != parent) continue;
    const router::GetShardIteratorRequest oldest{stream_, shard.shard_id};
    CO_ASSIGN_OR_RETURN(const auto start, co_await router.Send(oldest));
    found.push_back({shard.shard_id, start.shard_iterator});
  }
  co_return found;
}

Task<absl::StatusOr<bool>> Consumer::Poll(size_t shard, RouterHost& router, int64_t limit) {
  if (shards_[shard].children_found) co_return false;
  if (!shards_[shard].iterator) {
    CO_ASSIGN_OR_RETURN(const std::vector<Shard> children,
                        co_await FindShards(router, shards_[shard].id));
    if (!std::exchange(shards_[shard].children_found, true)) {
      std::ranges::copy(children, std::back_inserter(shards_));
    }
    co_return false;
  }
  const router::GetRecordsRequest request{*shards_[shard].iterator, limit};
  CO_ASSIGN_OR_RETURN(router::GetRecordsResponse page, co_await router.Send(request));
  if (shards_[shard].iterator != request.shard_iterator) co_return false;
  shards_[shard].iterator = std::move(page.next_shard_iterator);
  std::ranges::copy(page.records, std::back_inserter(records_));
  co_return !page.records.empty();
}

absl::Status Consumer::CatchUp() {
  for (size_t shard = 0; shard < shards();) {
    ASSIGN_OR_RETURN(const bool news,
                     cluster_.Await(Poll(shard, cluster_.AnyRouter(), router::kMaxRecordsRead)));
    if (!news && (shards_[shard].iterator || shards_[shard].children_found)) ++shard;
  }
  return absl::OkStatus();
}

absl::Status Consumer::CheckReplay() {
  RETURN_IF_ERROR(CatchUp());
  ASSIGN_OR_RETURN(const std::set<std::string> replayed, Replay(records_));
  ASSIGN_OR_RETURN(const std::vector<item::Item> items, cluster_.ScanAll(stream_.table_name));
  std::set<std::string> table;
  for (const item::Item& item : items) table.insert(item::EncodeItem(item));
  if (replayed == table) return absl::OkStatus();
  return absl::DataLossError(fmt::format("the {} items replayed differ from the table's {}",
                                         replayed.size(), table.size()));
}

bool Consumer::finished() const { return std::ranges::all_of(shards_, &Shard::children_found); }

Subscriber::Subscriber(Cluster& cluster, const router::StreamName& stream) : cluster_(cluster) {
  request_.mutable_stream()->set_table_name(stream.table_name);
  request_.mutable_stream()->set_label(stream.label);
  request_.set_from_oldest(true);
}

// The observer plays the router, so that no fault destroys the subscription under its reads.
Task<absl::Status> Subscriber::Listen(int batches) {
  if (std::exchange(listening_, true)) co_return absl::OkStatus();
  const absl::Cleanup done = [this] { listening_ = false; };
  Loop& loop = cluster_.loop();
  const router::Context context{loop, cluster_.proxy(), loop.Now() + 3s};
  CO_ASSIGN_OR_RETURN(router::SubscribeResponse start, co_await router::Run(context, request_));
  const auto subscription =
      std::make_shared<router::Subscription>(loop, cluster_.proxy(), reads_, std::move(start));
  absl::Status status;
  for (; batches > 0 && status.ok(); --batches) {
    const absl::StatusOr<router::RecordBatch> batch = co_await subscription->Next();
    status = batch.status();
    if (!status.ok()) break;
    std::ranges::copy(batch->records, std::back_inserter(records_));
    request_.set_position(batch->position);
  }
  subscription->Stop(absl::CancelledError());
  co_return status;
}

absl::Status Subscriber::CheckAgainst(const Consumer& consumer) {
  for (int tries = 0; tries < 20 && records_.size() < consumer.records().size(); ++tries) {
    RETURN_IF_ERROR(cluster_.Await(Listen(8)));
  }
  CHECK(cluster_.world().RunUntil([&] { return reads_.running() == 0; }, 1min),
        "a read never ended");
  RETURN_IF_ERROR(WithContext(Replay(records_).status(), "by subscription"));
  const auto ids = [](const std::vector<router::StreamRecord>& records) {
    std::multiset<std::string> all;
    for (const router::StreamRecord& record : records) all.insert(record.event_id);
    return all;
  };
  if (ids(records_) == ids(consumer.records())) return absl::OkStatus();
  return absl::DataLossError(fmt::format("subscriptions gave {} records, and the shards {}",
                                         records_.size(), consumer.records().size()));
}

}  // namespace roundel::sim
