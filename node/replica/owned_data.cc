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

// In key order, and only those that have rows.
std::vector<std::string> SharedPrefixesOf(const store::Reader& store, PartitionId origin) {
  std::vector<std::string> prefixes = NumberedPrefixes(store, store::TokenPrefix(origin));
  std::ranges::move(NumberedPrefixes(store, store::RetryPrefix(origin)),
                    std::back_inserter(prefixes));
  for (const std::string& table : NumberedPrefixes(store, store::TablesPrefix(origin))) {
    std::string collections = store::CollectionKey(origin, store::TableIn(table), {});
    if (store.Scan(store::Prefixed(collections), store::Direction::kForward)->valid()) {
      prefixes.push_back(std::move(collections));
    }
  }
  return prefixes;
}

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
  for (const std::string& prefix : SharedPrefixesOf(store, cluster::OriginOf(group))) {
    store::Range slice = SliceOf(group, prefix);
    // An origin's slices lie among its own rows.
    if (!group.has_birth()) slice.begin = std::exchange(own.begin, PrefixEnd(prefix));
    ranges.push_back(std::move(slice));
  }
  ranges.push_back(std::move(own));
  return ranges;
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
