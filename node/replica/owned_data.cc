#include "node/replica/owned_data.h"

#include "cluster/catalog.h"
#include "node/store/keys.h"

namespace roundel::node {
namespace {

bool HoldsItems(const wire::Partition& group) { return group.id() != cluster::kCatalogGroup.value; }

store::Range ItemsOf(const wire::Partition& group, TableId table) {
  return store::ItemRange(table, {group.first_token()}, {group.last_token()});
}

}  // namespace

std::vector<store::Range> OwnedRanges(const store::Reader& store, const wire::Partition& group) {
  std::vector<store::Range> ranges;
  // The store itself says which tables it has rows of. A catalog might be behind or ahead of it.
  for (store::Range rest = store::Whole(store::Keyspace::kItem); HoldsItems(group);) {
    const auto cursor = store.Scan(rest, store::Direction::kForward);
    if (!cursor->valid()) break;
    const TableId table = store::TableOf(cursor->key());
    ranges.push_back(ItemsOf(group, table));
    rest.begin = PrefixEnd(store::ItemKey(table, {}));
  }
  ranges.push_back(store::Prefixed(store::PartitionPrefix({group.id()})));
  return ranges;
}

bool Owns(const wire::Partition& group, std::string_view key) {
  if (!key.starts_with(static_cast<char>(store::Keyspace::kItem))) {
    return key.starts_with(store::PartitionPrefix({group.id()}));
  }
  const store::Range items = ItemsOf(group, store::TableOf(key));
  return HoldsItems(group) && items.begin <= key && key < items.end;
}

}  // namespace roundel::node
