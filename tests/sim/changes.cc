#include "tests/sim/changes.h"

#include "base/status.h"

namespace roundel::sim {
namespace {

constexpr int kStreamedPartitionKeys = 24;
constexpr int kLongestLifeSeconds = 2;

router::CreateTableRequest StreamedTable() {
  router::CreateTableRequest request = Create("changes");
  request.table.add_streams()->set_view(wire::Stream::NEW_AND_OLD_IMAGES);
  return request;
}

}  // namespace

int64_t UnixSeconds(Cluster& cluster) {
  const auto now = cluster.loop().WallClock().time_since_epoch();
  return std::chrono::floor<std::chrono::seconds>(now).count();
}

absl::Status SetExpiry(Cluster& cluster, const std::string& table, bool enabled) {
  v1::UpdateTimeToLiveRequest request;
  request.set_table_name(table);
  request.mutable_time_to_live()->set_enabled(enabled);
  request.mutable_time_to_live()->set_attribute_name(kExpiresAt);
  return cluster.Execute(request).status();
}

Changes::Changes(Cluster& cluster)
    : Workload(cluster, StreamedTable()),
      consumer_(cluster, {table()}),
      subscriber_(cluster, consumer_.stream()) {
  const absl::Status status = SetExpiry(cluster, table(), true);
  if (!status.ok()) Fail(status.ToString());
}

template <typename Request>
Task<> Changes::Write(Request request, int64_t value) {
  const auto result = co_await Send(std::move(request));
  outcomes_[value] = result.status();
}

Task<> Changes::Step() {
  if (world().OneIn(3)) return Follow();
  if (world().OneIn(100)) return Listen();
  const int64_t value = Fresh();
  switch (world().Below(6)) {
    case 0:
      return Erase();
    case 1:
      return Write(AnyTransaction(value), value);
    case 2:
    case 3:
      return Write(AnyUpdate(value), value);
    default:
      return Write(AnyPut(AnyKey(), value), value);
  }
}

Task<> Changes::Erase() { (co_await Send(Delete(AnyKey()))).IgnoreError(); }

Task<> Changes::Follow() {
  const size_t shard = world().Below(consumer_.shards());
  const int64_t limit = world().OneIn(2) ? 1 + world().Below(4) : router::kMaxRecordsRead;
  const auto news = co_await consumer_.Poll(shard, cluster().AnyRouter(), limit);
  if (news.ok()) {
    world().Count("stream pages read");
  } else if (!router::DescribeError(news.status()).retryable) {
    Fail("GetRecords ended with " + news.status().ToString());
  }
}

Task<> Changes::Listen() {
  const absl::Status status = co_await subscriber_.Listen(1 + world().Below(20));
  if (!status.ok() && !router::DescribeError(status).retryable) {
    Fail("Subscribe ended with " + status.ToString());
  }
}

absl::Status Changes::Check() {
  world().RunFor(std::chrono::seconds(kLongestLifeSeconds + 1) + kLongestExpiry);
  RETURN_IF_ERROR(consumer_.CheckReplay());
  RETURN_IF_ERROR(subscriber_.CheckAgainst(consumer_));
  RETURN_IF_ERROR(Subscriber(cluster(), consumer_.stream()).CheckAgainst(consumer_));
  ASSIGN_OR_RETURN(const std::vector<item::Item> items, cluster().ScanAll(table()));
  for (const item::Item& item : items) {
    if (item.Find(kExpiresAt) != nullptr) return absl::DataLossError("an item outlived its time");
  }
  return CheckWrites();
}

// The chain alone would not miss an item's insert and its removal together.
absl::Status Changes::CheckWrites() {
  std::map<Value, int> recorded;
  for (const router::StreamRecord& record : consumer_.records()) {
    ++recorded[ValueOf(record.new_image)];
    world().Count(record.expired ? "items expired" : "writes recorded");
  }
  for (const auto& [value, status] : outcomes_) {
    const int times = recorded[value];
    if (times == (status.ok() ? 1 : 0) || (times == 1 && OutcomeUnknown(status))) continue;
    return absl::DataLossError(
        fmt::format("a write has {} records, and ended with {}", times, status.ToString()));
  }
  return absl::OkStatus();
}

Key Changes::AnyKey() {
  return {table(), std::to_string(world().Below(kStreamedPartitionKeys)), world().Below(2)};
}

item::Number Changes::AnyTime() {
  return item::Number(UnixSeconds(cluster()) + world().Below(kLongestLifeSeconds + 1));
}

router::PutItemRequest Changes::AnyPut(const Key& key, int64_t value) {
  router::PutItemRequest put = Put(key, value, world().Below(100));
  if (!world().OneIn(3)) put.item.Put(kExpiresAt, AnyTime());
  return put;
}

// Keeps the item's time, removes it or moves it.
router::UpdateItemRequest Changes::AnyUpdate(int64_t value) {
  router::UpdateItemRequest update{.table_name = table(), .key = AnyKey().AsItem()};
  std::string expression = "SET v = :v";
  update.options.substitutions.values.Put(":v", item::Number(value));
  if (world().OneIn(2)) {
    expression += fmt::format(", {} = :time", kExpiresAt);
    update.options.substitutions.values.Put(":time", AnyTime());
  } else if (world().OneIn(2)) {
    expression += fmt::format(" REMOVE {}", kExpiresAt);
  }
  update.update_expression = std::move(expression);
  return update;
}

// It deletes one item and puts another, or else fails its condition and must leave no record.
router::TransactWriteItemsRequest Changes::AnyTransaction(int64_t value) {
  using Kind = router::TransactWrite::Kind;
  const Key put = AnyKey();
  Key deleted = AnyKey();
  deleted.sort = 1 - put.sort;
  router::TransactWriteItemsRequest request{
      .writes = {{Kind::kPut, table(), AnyPut(put, value).item},
                 {Kind::kDelete, table(), deleted.AsItem()}}};
  if (world().OneIn(2)) request.writes[1].condition_expression = "attribute_exists(v)";
  return request;
}

}  // namespace roundel::sim
