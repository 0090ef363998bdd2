#include "node/partition/backfill.h"

#include <algorithm>

#include "node/store/keys.h"

namespace roundel::node {
namespace {

// For all the partitions that a node leads, together.
constexpr uint64_t kItemsPerTick = 128;
constexpr uint64_t kBytesPerTick = 256 << 10;

}  // namespace

BackfillMark BackfillMark::FromRow(const std::optional<std::string>& row) {
  if (!row) return {};
  ByteReader reader(*row);
  BackfillMark mark{{reader.Varint()}, std::string(reader.rest())};
  CHECK(reader.ok(), "a backfill's mark is malformed");
  return mark;
}

std::string BackfillMark::ToRow() const {
  std::string row;
  AppendVarint(row, finished_at.value);
  return row + next_key;
}

double BackfillMark::Fraction(const wire::Partition& partition) const {
  if (finished_at.value != 0) return 1;
  if (next_key.empty()) return 0;
  return static_cast<double>(item::TokenOf(next_key).value - partition.first_token()) /
         (static_cast<double>(partition.last_token() - partition.first_token()) + 1);
}

bool StepBackfill(Host& host, Replica& replica, Writer& writer, const cluster::Table& table,
                  const std::string& mark_key,
                  absl::FunctionRef<void(std::string_view key, const item::Item&, Edit&)> derive) {
  Tenure& tenure = *replica.tenure();
  BackfillMark mark = BackfillMark::FromRow(tenure.Latest(mark_key));
  if (mark.finished_at.value != 0) return true;

  const wire::Cluster& cluster = host.catalog().cluster();
  const uint64_t leaders_per_node = std::max(1, cluster.ring_size() / cluster.members_size());
  const wire::Partition& partition = replica.group();
  store::Range rest =
      store::ItemRange(table.id(), {partition.first_token()}, {partition.last_token()});
  if (!mark.next_key.empty()) rest.begin = store::ItemKey(table.id(), mark.next_key);

  Edit edit = writer.NewEdit(tenure);
  const auto row = host.store().Scan(std::move(rest), store::Direction::kForward);
  for (uint64_t items = 0, bytes = 0; row->valid() && items * leaders_per_node < kItemsPerTick &&
                                      bytes * leaders_per_node < kBytesPerTick;
       row->Next()) {
    ++items;
    bytes += row->value().size();
    // A write that is proposed and not applied comes before this step in the log.
    const std::optional<std::string> latest = tenure.Latest(row->key());
    if (latest) derive(store::KeyInTable(row->key()), StoredItem::FromRow(*latest).Decode(), edit);
  }
  if (row->valid()) {
    mark.next_key = store::KeyInTable(row->key());
  } else {
    mark = {.finished_at = tenure.next_index()};
  }
  edit.changes().Put(mark_key, mark.ToRow());
  tenure.Commit(edit.Finish(), nullptr);
  return false;
}

}  // namespace roundel::node
