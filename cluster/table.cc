#include "cluster/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "cluster/table_limits.h"
#include "policy/policy.h"

namespace roundel::cluster {
namespace {

static_assert(static_cast<int>(item::ProjectionType::kKeysOnly) == wire::Index::KEYS_ONLY &&
              static_cast<int>(item::ProjectionType::kInclude) == wire::Index::INCLUDE);

static_assert(static_cast<int>(item::Distance::kCosine) == wire::Index::Vector::COSINE &&
              static_cast<int>(item::Distance::kDotProduct) == wire::Index::Vector::DOT_PRODUCT);

// From when the index was added. A program that looks every five seconds sees both phases.
constexpr Duration kAllocatingTime = 2s;
constexpr Duration kLeastPhasedTime = 7s;

// A clock that was far ahead when it was added holds nothing up.
bool IsPhasedAndYounger(const wire::Index& index, Duration age, WallTime now) {
  const WallTime added = FromUnixMillis(index.vector().added_unix_millis());
  return index.vector().phased() && index.state() == wire::Index::CREATING &&
         std::chrono::abs(now - added) < age;
}

item::KeyAttribute FromWire(const wire::KeyAttribute& attribute) {
  switch (attribute.type()) {
    case wire::KeyAttribute::NUMBER:
      return {attribute.name(), item::Type::kNumber};
    case wire::KeyAttribute::BINARY:
      return {attribute.name(), item::Type::kBinary};
    default:
      return {attribute.name(), item::Type::kString};
  }
}

Index IndexOf(const wire::Table& table, const wire::Index& entry) {
  Index index{.entry = entry};
  item::IndexSchema& schema = index.schema;
  for (const auto& key : entry.partition_key()) schema.partition.push_back(FromWire(key));
  for (const auto& key : entry.sort_key()) schema.sort.push_back(FromWire(key));
  schema.projection = static_cast<item::ProjectionType>(entry.projection());
  schema.non_key_attributes = {entry.non_key_attributes().begin(),
                               entry.non_key_attributes().end()};
  if (entry.has_vector()) {
    const wire::Index::Vector& vector = entry.vector();
    schema.vector = item::VectorSchema{vector.attribute(), vector.dimensions(),
                                       static_cast<item::Distance>(vector.distance())};
    for (const auto& key : vector.filters()) schema.vector->filters.push_back(FromWire(key));
  }
  if (entry.global()) {
    index.account.set_id(entry.id());
    index.account.set_name(table.name() + "/" + entry.name());
    *index.account.mutable_throughput() = entry.throughput();
  }
  return index;
}

}  // namespace

std::string BackupName(std::string_view table, int64_t unix_millis, TableId id) {
  return fmt::format("{}{}{:014}-{:08x}", table, kBackupInfix, unix_millis, id.value);
}

bool IsAllocating(const wire::Index& index, WallTime now) {
  return IsPhasedAndYounger(index, kAllocatingTime, now);
}

bool IsHeldInPhases(const wire::Index& index, WallTime now) {
  return IsPhasedAndYounger(index, kLeastPhasedTime, now);
}

absl::Status ValidateVectorIndexes(const wire::Table& table) {
  size_t count = 0;
  std::map<std::string_view, uint32_t> dimensions;
  for (const wire::Index& index : table.indexes()) {
    if (!index.has_vector() || index.state() == wire::Index::DELETING) continue;
    if (table.throughput().provisioned()) {
      return InvalidParameter("Vector indexes are only supported for PAY_PER_REQUEST tables");
    }
    if (++count > kMaxVectorIndexes) {
      return InvalidParameter("VectorIndex count exceeds the per-table limit of {}",
                              kMaxVectorIndexes);
    }
    const wire::Index::Vector& vector = index.vector();
    if (dimensions.emplace(vector.attribute(), vector.dimensions()).first->second !=
        vector.dimensions()) {
      return InvalidParameter(
          "Conflicting attribute definition for '{}'. All VectorIndexes on the same vector "
          "attribute must use the same dimensions.",
          vector.attribute());
    }
  }
  return absl::OkStatus();
}

Table::Table(wire::Table table) : entry(std::move(table)) {
  schema.partition = FromWire(entry.partition_key());
  if (entry.has_sort_key()) schema.sort = FromWire(entry.sort_key());
  for (const wire::Index& index : entry.indexes()) indexes.push_back(IndexOf(entry, index));
  const auto load = [this](const auto& resource) {
    if (!resource.has_policy()) return;
    policies[{resource.id()}] = std::make_shared<const policy::Policy>(
        policy::Policy::Load(resource.policy().document(), policy::Holder::kResource));
  };
  load(entry);
  for (const wire::Stream& stream : entry.streams()) load(stream);
}

const Index* Table::FindIndex(TableId index) const {
  const auto found = std::ranges::find(indexes, index, &Index::id);
  return found == indexes.end() ? nullptr : &*found;
}

const Index* Table::FindIndex(std::string_view name) const {
  const auto found =
      std::ranges::find_if(indexes, [&](const Index& index) { return index.entry.name() == name; });
  return found == indexes.end() ? nullptr : &*found;
}

const wire::Stream* Table::FindStream(TableId stream) const {
  const auto found = std::ranges::find(entry.streams(), stream.value, &wire::Stream::id);
  return found == entry.streams().end() ? nullptr : &*found;
}

const policy::Policy* Table::FindPolicy(TableId resource) const {
  const auto found = policies.find(resource);
  return found == policies.end() ? nullptr : found->second.get();
}

const wire::Stream* Table::open_stream() const {
  const auto& streams = entry.streams();
  return streams.empty() || streams.rbegin()->until() != 0 ? nullptr : &*streams.rbegin();
}

bool Table::has_local_index() const { return std::ranges::any_of(indexes, IsLocal, &Index::entry); }

bool Table::changing() const {
  return entry.deleting() || IsBeingFilled(entry) || IsOpeningWindow(entry) || entry.has_rewind() ||
         !entry.dropped_histories().empty() || std::ranges::any_of(entry.streams(), IsChanging) ||
         std::ranges::any_of(
             indexes, [](const Index& index) { return index.creating() || index.deleting(); });
}

bool IsChanging(const wire::Stream& stream) {
  return stream.state() != wire::Stream::ENABLED && stream.state() != wire::Stream::DISABLED;
}

bool IsBeingFilled(const wire::Table& entry) {
  if (entry.deleting() || IsBeingLoaded(entry)) return false;
  return entry.has_backup() ? !entry.backup().available() : entry.restore().in_progress();
}

}  // namespace roundel::cluster
