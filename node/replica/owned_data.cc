#include "node/replica/owned_data.h"

#include "cluster/catalog.h"
#include "cluster/layout.h"
#include "node/store/keys.h"

namespace roundel::node {
namespace {

constexpr size_t kNumberBytes = sizeof(uint64_t);
// A keyspace and an id.
constexpr size_t kHeadBytes = 1 + kNumberBytes;

bool HoldsItems(const wire::Partition& group) { return group.id() != cluster::kCatalogGroup.value; }

// Gathers a partition's rows under its origin's prefix. Descendants on other loops may be adding
// shared prefixes meanwhile, so no range may span a place where one could appear.
class RangesUnderOrigin {
 public:
  RangesUnderOrigin(const wire::Partition& group, std::vector<store::Range>& ranges)
      : group_(group), ranges_(ranges) {}

  void AddAll(const store::Reader& store) {
    const PartitionId origin = cluster::OriginOf(group_);
    std::string next = store::PartitionPrefix(origin);
    for (const std::string& generations :
         {store::TokenPrefix(origin), store::RetryPrefix(origin)}) {
      AddOwn({std::exchange(next, PrefixEnd(generations)), Successor(generations)});
      for (const std::string& shared : NumberedPrefixes(store, generations)) {
        ranges_.push_back(SliceOf(group_, shared));
      }
    }
    const std::string tables = store::TablesPrefix(origin);
    AddOwn({next, tables});
    for (const std::string& table : NumberedPrefixes(store, tables)) {
      const std::string shared = store::CollectionKey(origin, store::TableIn(table), {});
      AddOwn({table, shared});
      ranges_.push_back(SliceOf(group_, shared));
      AddOwn({PrefixEnd(shared), PrefixEnd(table)});
    }
    AddOwn({PrefixEnd(tables), PrefixEnd(store::PartitionPrefix(origin))});
  }

 private:
  void AddOwn(store::Range range) {
    if (!group_.has_birth()) ranges_.push_back(std::move(range));
  }

  const wire::Partition& group_;
  std::vector<store::Range>& ranges_;
};

}  // namespace

std::string_view SharedPrefixOf(std::string_view key) {
  if (key.starts_with(static_cast<char>(store::Keyspace::kItem))) return key.substr(0, kHeadBytes);
  const size_t numbered = kHeadBytes + 1 + kNumberBytes;
  if (key.size() <= numbered) return {};
  const char kind = key[kHeadBytes];
  if (kind == 'r' || kind == 'k') return key.substr(0, numbered);
  return kind == 't' && key[numbered] == 'c' ? key.substr(0, numbered + 1) : std::string_view();
}

store::Range SliceOf(const wire::Partition& group, std::string_view shared_prefix) {
  store::Range slice{std::string(shared_prefix), std::string(shared_prefix)};
  // An origin's retry records of prepares have the token zero, wherever its own tokens begin.
  if (group.has_birth() || shared_prefix.size() == kHeadBytes) {
    AppendFixed64(slice.begin, group.first_token());
  }
  AppendFixed64(slice.end, group.last_token());
  slice.end = PrefixEnd(slice.end);
  return slice;
}

std::vector<store::Range> OwnedRanges(const store::Reader& store, const wire::Partition& group) {
  store::Range own = store::Prefixed(store::PartitionPrefix({group.id()}));
  if (!HoldsItems(group)) return {own};

  // The store itself says which tables it has rows of. A catalog might be behind or ahead of it.
  std::vector<store::Range> ranges;
  for (const std::string& table :
       NumberedPrefixes(store, store::Whole(store::Keyspace::kItem).begin)) {
    ranges.push_back(SliceOf(group, table));
  }
  RangesUnderOrigin(group, ranges).AddAll(store);
  if (group.has_birth()) ranges.push_back(std::move(own));
  return ranges;
}

// Until it is flushed, each range deletion slows every read. So there is none for an empty range.
void DeleteOwnedRows(const store::Reader& store, const wire::Partition& group,
                     store::Batch& batch) {
  for (const store::Range& range : OwnedRanges(store, group)) {
    if (store.Scan(range, store::Direction::kForward)->valid())
      batch.DeleteRange(range.begin, range.end);
  }
}

bool Owns(const wire::Partition& group, std::string_view key) {
  const std::string_view shared = HoldsItems(group) ? SharedPrefixOf(key) : std::string_view();
  if (shared.empty()) return key.starts_with(store::PartitionPrefix({group.id()}));
  if (!key.starts_with(static_cast<char>(store::Keyspace::kItem)) &&
      !key.starts_with(store::PartitionPrefix(cluster::OriginOf(group)))) {
    return false;
  }
  const store::Range slice = SliceOf(group, shared);
  return slice.begin <= key && key < slice.end;
}

std::vector<std::string> NumberedPrefixes(const store::Reader& store, const std::string& prefix) {
  std::vector<std::string> found;
  for (store::Range rest{Successor(prefix), PrefixEnd(prefix)};;
       rest.begin = PrefixEnd(found.back())) {
    const auto row = store.Scan(rest, store::Direction::kForward);
    if (!row->valid()) return found;
    found.emplace_back(row->key().substr(0, prefix.size() + kNumberBytes));
  }
}

}  // namespace roundel::node
