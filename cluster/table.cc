#include "cluster/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "policy/policy.h"

namespace roundel::cluster {
namespace {

static_assert(static_cast<int>(item::ProjectionType::kKeysOnly) == wire::Index::KEYS_ONLY &&
              static_cast<int>(item::ProjectionType::kInclude) == wire::Index::INCLUDE);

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

bool Table::has_local_index() const {
  return std::ranges::any_of(indexes, [](const Index& index) { return !index.entry.global(); });
}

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
