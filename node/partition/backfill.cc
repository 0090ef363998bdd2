#include "node/partition/backfill.h"

#include <algorithm>
#include <cmath>

#include "node/partition/entry_size.h"
#include "node/store/keys.h"

namespace roundel::node {
namespace {

// `whole` is for all the partitions that a node leads, together.
Pace ShareOf(Pace whole, double share, const wire::Cluster& cluster) {
  const double part = share / std::max(1, cluster.ring_size() / cluster.members_size());
  const auto of = [part](int64_t amount) {
    return static_cast<int64_t>(std::ceil(part * static_cast<double>(amount)));
  };
  return {of(whole.items), of(whole.bytes)};
}

}  // namespace

Pace Pace::OfBackfill(Host& host) {
  return ShareOf({128, 256 << 10}, std::max(host.pacer().share(), 0.25), host.catalog().cluster());
}

Pace Pace::OfCopy(Host& host) {
  return ShareOf({2048, kFullEntryBytes}, host.pacer().share(), host.catalog().cluster());
}

Pace Pace::OfHistory(Host& host) {
  return ShareOf({2048, kFullEntryBytes}, std::max(host.pacer().share(), 0.25),
                 host.catalog().cluster());
}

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
  const uint64_t next =
      std::clamp(item::TokenOf(next_key).value, partition.first_token(), partition.last_token());
  return static_cast<double>(next - partition.first_token()) /
         (static_cast<double>(partition.last_token() - partition.first_token()) + 1);
}

bool StepMark(Leadership& leadership, Writer& writer, const std::string& mark_key,
              Advance advance) {
  BackfillMark mark = BackfillMark::FromRow(leadership.Latest(mark_key));
  if (mark.finished_at.value != 0) return true;
  Edit edit = writer.NewEdit(leadership);
  if (std::optional<std::string> next = advance(mark.next_key, edit)) {
    mark.next_key = *std::move(next);
  } else {
    mark = {.finished_at = leadership.next_index()};
  }
  edit.changes().Put(mark_key, mark.ToRow());
  leadership.Propose(edit.Finish(), nullptr);
  return false;
}

bool StepBackfill(Host& host, Replica& replica, Writer& writer, TableId source,
                  const std::string& mark_key, Pace& pace, Derive derive) {
  Leadership& leadership = *replica.leadership();
  const auto advance = [&](const std::string& from, Edit& edit) -> std::optional<std::string> {
    const wire::Partition& group = replica.group();
    store::Range rest = store::ItemRange(source, {group.first_token()}, {group.last_token()});
    // After a split the mark may lie on either side of the partition's tokens.
    rest.begin = std::max(rest.begin, store::ItemKey(source, from));

    const auto row = host.store().Scan(std::move(rest), store::Direction::kForward);
    for (; row->valid() && !pace.spent(); row->Next()) {
      const size_t derived = edit.bytes();
      // A write that is proposed and not applied comes before this step in the log.
      const std::optional<std::string> latest = leadership.Latest(row->key());
      if (latest) derive(store::KeyInTable(row->key()), StoredItem::FromRow(*latest), edit);
      pace.Spend(std::max(row->value().size(), edit.bytes() - derived));
    }
    pace.Spend(0);  // So that many empty tables are paced too.
    if (!row->valid()) return std::nullopt;
    return std::string(store::KeyInTable(row->key()));
  };
  return StepMark(leadership, writer, mark_key, advance);
}

}  // namespace roundel::node
