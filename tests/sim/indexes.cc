#include "tests/sim/indexes.h"

#include <algorithm>
#include <array>

#include "base/status.h"
#include "item/codec.h"

namespace roundel::sim {
namespace {

constexpr int kPartitionKeys = 12;
constexpr int kSortKeys = 4;
// The keys of the local index, the first global one, and the one that comes and goes.
constexpr std::array kIndexed{"l", "g", "h"};

router::CreateTableRequest IndexedTable() {
  router::CreateTableRequest request = Create("indexes");
  wire::Index& local = *request.table.add_indexes();
  local.set_name("local");
  *local.add_partition_key() = StringKey("p");
  *local.add_sort_key() = NumberKey("l");
  local.set_projection(wire::Index::INCLUDE);
  local.add_non_key_attributes("g");
  *request.table.add_indexes() = GlobalIndex("first", NumberKey("g"), wire::Index::KEYS_ONLY);
  return request;
}

router::UpdateTableRequest AddLateIndex(const std::string& table) {
  return AddIndex(table, GlobalIndex("late", NumberKey("h")));
}

// Apart from the product's own rules, so that a fault in those shows.
std::optional<item::Item> ExpectedEntry(const item::IndexSchema& index, const item::Item& item) {
  std::vector<std::string> names = index.non_key_attributes;
  names.insert(names.end(), {"p", "s"});
  for (const auto* keys : {&index.partition, &index.sort}) {
    for (const item::KeyAttribute& key : *keys) {
      const item::Value* value = item.Find(key.name);
      if (value == nullptr || value->type() != key.type) return std::nullopt;
      names.push_back(key.name);
    }
  }
  if (index.projection == item::ProjectionType::kAll) return item;
  item::Item entry;
  for (const std::string& name : names) {
    if (const item::Value* value = item.Find(name)) entry.Put(name, *value);
  }
  return entry;
}

std::multiset<std::string> Encoded(const std::vector<item::Item>& items) {
  std::multiset<std::string> encoded;
  for (const item::Item& item : items) encoded.insert(item::EncodeItem(item));
  return encoded;
}

absl::Status CompareSize(const std::string& name, router::Size size,
                         const std::vector<item::Item>& items) {
  uint64_t bytes = 0;
  for (const item::Item& item : items) bytes += item::ItemSize(item);
  if (size.item_count == items.size() && size.bytes == bytes) return absl::OkStatus();
  return absl::DataLossError(
      fmt::format("{} is said to hold {} items of {} bytes, and not {} of {}", name,
                  size.item_count, size.bytes, items.size(), bytes));
}

absl::Status CompareIndexes(Cluster& cluster, const std::string& table) {
  ASSIGN_OR_RETURN(const auto described, cluster.Execute(router::DescribeTableRequest{table}));
  ASSIGN_OR_RETURN(const std::vector<item::Item> items, cluster.ScanAll(table));
  const cluster::Table parsed(described.table.entry);
  for (const cluster::Index& index : parsed.indexes) {
    const std::string& name = index.entry.name();
    if (index.entry.state() != wire::Index::ACTIVE)
      return absl::DataLossError(name + " is not active");
    std::vector<item::Item> expected;
    for (const item::Item& item : items) {
      if (auto entry = ExpectedEntry(index.schema, item)) expected.push_back(*entry);
    }
    ASSIGN_OR_RETURN(const std::vector<item::Item> entries, cluster.ScanAll(table, name));
    if (Encoded(entries) != Encoded(expected)) {
      return absl::DataLossError(fmt::format("the {} entries of {} differ from the {} expected",
                                             entries.size(), name, expected.size()));
    }
    RETURN_IF_ERROR(CompareSize(name, described.table.SizeOf(index.entry), expected));
  }
  return CompareSize(table, described.table.SizeOf(parsed.entry), items);
}

}  // namespace

absl::Status AwaitExactIndexes(Cluster& cluster, const std::string& table) {
  World& world = cluster.world();
  for (const Instant deadline = world.now() + 30s;; world.RunFor(1s)) {
    absl::Status exact = CompareIndexes(cluster, table);
    if (exact.ok() || world.now() >= deadline) return exact;
  }
}

// Only a backfill brings these first items into the late index. Some have a key of the wrong type.
Indexes::Indexes(Cluster& cluster) : Workload(cluster, IndexedTable()) {
  for (int i = 0; i < 2 * kPartitionKeys; ++i) {
    router::PutItemRequest put = AnyPut({table(), std::to_string(i / 2), kSortKeys + (i % 2)});
    if (i % 5 == 0) put.item.Put("h", "not a number");
    const absl::Status status = cluster.Execute(std::move(put)).status();
    if (!status.ok()) Fail(status.ToString());
  }
}

template <typename Request>
Task<> Indexes::Write(Request request) {
  const auto result = co_await Send(std::move(request));
  if (result.ok() && backfilling_) world().Count("writes during a backfill");
}

Task<> Indexes::Step() {
  if (world().OneIn(20)) return ChangeIndexes();
  switch (world().Below(5)) {
    case 0:
      return Write(Delete(AnyKey()));
    case 1:
      return Write(AnyTransaction());
    case 2:
      return Write(AnyUpdate());
    default:
      return Write(AnyPut(AnyKey()));
  }
}

// Clients race to do this, so it is often refused.
Task<> Indexes::ChangeIndexes() {
  router::DescribeTableRequest describe{table()};
  const auto described = co_await Send(std::move(describe));
  if (!described.ok()) co_return;
  const auto& indexes = described->table.entry.indexes();
  const bool present = indexes.size() == std::ssize(kIndexed);
  backfilling_ = std::ranges::count(indexes, wire::Index::CREATING, &wire::Index::state) > 0;
  if (present && !world().OneIn(4)) co_return;

  router::UpdateTableRequest change = AddLateIndex(table());
  if (present) change = RemoveIndex(table(), "late");
  const auto changed = co_await cluster().AnyRouter().Send(std::move(change));
  if (!changed.ok()) co_return;
  world().Count(present ? "indexes removed" : "indexes added");
  backfilling_ = !present;
}

absl::Status Indexes::Check() {
  RETURN_IF_ERROR(AwaitExactIndexes(cluster(), table()));
  ASSIGN_OR_RETURN(const auto described, cluster().Execute(router::DescribeTableRequest{table()}));
  if (described.table.entry.indexes_size() == std::ssize(kIndexed)) return absl::OkStatus();
  RETURN_IF_ERROR(cluster().Execute(AddLateIndex(table())).status());
  return AwaitExactIndexes(cluster(), table());
}

Key Indexes::AnyKey() {
  return {table(), std::to_string(world().Below(kPartitionKeys)), world().Below(kSortKeys)};
}

// Indexes are sparse, and their keys often equal.
router::PutItemRequest Indexes::AnyPut(const Key& key) {
  router::PutItemRequest put = Put(key, world().Below(3), world().Below(300));
  for (const char* attribute : kIndexed) {
    if (!world().OneIn(4)) put.item.Put(attribute, item::Number(world().Below(8)));
  }
  return put;
}

router::UpdateItemRequest Indexes::AnyUpdate() {
  constexpr std::array kUpdates{"ADD v :one", "ADD g :one REMOVE h", "ADD l :one, h :one",
                                "ADD unindexed :one", "SET h = :one REMOVE l, g"};
  router::UpdateItemRequest update = Add(AnyKey());
  update.update_expression = kUpdates[world().Below(kUpdates.size())];
  return update;
}

// One in four fails its condition, and must leave no entry.
router::TransactWriteItemsRequest Indexes::AnyTransaction() {
  using Kind = router::TransactWrite::Kind;
  std::array keys{AnyKey(), AnyKey(), AnyKey()};
  for (size_t i = 1; i < keys.size(); ++i) keys[i].sort = (keys[i - 1].sort + 1) % kSortKeys;
  router::TransactWriteItemsRequest request{.writes = {{Kind::kPut, table(), AnyPut(keys[0]).item},
                                                       {Kind::kDelete, table(), keys[1].AsItem()},
                                                       Credit(keys[2], 1)}};
  if (world().OneIn(4)) request.writes[1].condition_expression = "attribute_exists(nothing)";
  return request;
}

}  // namespace roundel::sim
