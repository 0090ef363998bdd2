#pragma once

#include <set>

#include "node/store/keys.h"
#include "tests/sim/changes.h"
#include "tests/sim/scenario.h"

namespace roundel::sim {

using IteratorType = router::GetShardIteratorRequest::Type;

// The table has a stream with both images, which `consumer` is ready to read.
class Streamed : public Scenario {
 public:
  explicit Streamed(int partitions = 1, uint64_t log_retention_bytes = Shape().log_retention_bytes)
      : Scenario({.partitions = partitions,
                  .log_retention_bytes = log_retention_bytes,
                  .clocks_agree = true}),
        consumer(*this, EnableStream()),
        stream_id{Catalog()->FindTable(key.table)->open_stream()->id()} {}

  cluster::CatalogPtr Catalog() {
    return Await(proxy().ConfirmedCatalog(loop().Now() + 5s)).value();
  }
  void SetRetention(std::chrono::seconds retention) {
    wire::Request request;
    request.mutable_catalog_change()->mutable_change_settings()->set_stream_retention_seconds(
        static_cast<uint32_t>(retention.count()));
    EXPECT_EQ(Await(proxy().CallCatalog(request, loop().Now() + 5s)).value().outcome(), wire::OK);
  }
  void Expire(bool enabled) { EXPECT_EQ(SetExpiry(*this, key.table, enabled), absl::OkStatus()); }

  Key KeyNumber(int number) const { return {key.table, std::to_string(number)}; }
  // What each record did: "expired", "deleted", or the value that it stored. It checks the replay.
  std::vector<std::string> Story() {
    EXPECT_EQ(consumer.CheckReplay(), absl::OkStatus());
    std::vector<std::string> story;
    for (const router::StreamRecord& record : consumer.records()) {
      const char* removal = record.expired ? "expired" : "deleted";
      story.push_back(record.new_image ? std::to_string(*ValueOf(record.new_image)) : removal);
    }
    return story;
  }
  std::multiset<Value> Values() {
    std::multiset<Value> values;
    const std::vector<item::Item> items = ScanAll(key.table).value();
    for (const item::Item& item : items) values.insert(ValueOf(item));
    return values;
  }
  router::GetRecordsRequest From(IteratorType type, const router::StreamRecord& record) {
    const router::GetShardIteratorRequest request{consumer.stream(), record.shard_id, type,
                                                  record.sequence_number};
    return {Execute(request).value().shard_iterator};
  }
  // Reads as a subscription does, which any replica answers from what it has applied.
  wire::Reply PeekAt(NodeHost& node) {
    wire::Request read;
    read.set_partition(partition().value);
    read.set_eventual(true);
    read.set_follower_may_answer(true);
    read.mutable_read_stream()->set_stream(stream_id.value);
    read.mutable_read_stream()->set_limit(10);
    return Await(proxy().CallNode(node.address(), read, loop().Now() + 1s)).value();
  }
  // Over all nodes and partitions.
  size_t CountRows(const std::function<std::string(PartitionId)>& prefix) {
    size_t rows = 0;
    for (NodeHost& node : nodes()) {
      for (const wire::Partition& group : layout().cluster().ring()) {
        rows += RowsIn(node.disk(), store::Prefixed(prefix({group.id()}))).size();
      }
    }
    return rows;
  }
  size_t CountStreamRows() {
    return CountRows([&](PartitionId group) { return store::TablePrefix(group, stream_id); });
  }
  // By the clock of the node that leads `key`'s partition.
  void WaitUntil(int64_t unix_seconds, Duration offset) {
    const WallTime now = Leader().process().loop().WallClock();
    Wait(WallTime(std::chrono::seconds(unix_seconds)) + offset - now);
  }

  Consumer consumer;
  const TableId stream_id;

 private:
  router::StreamName EnableStream() {
    Do(sim::EnableStream(key.table));
    return {key.table};
  }
};

}  // namespace roundel::sim
