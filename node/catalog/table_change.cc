#include "node/catalog/table_change.h"

#include <absl/status/statusor.h>

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "cluster/table_limits.h"
#include "node/catalog/rates.h"
#include "node/catalog/required_encryption.h"
#include "node/catalog/tags.h"

namespace roundel::node {
namespace {

using Alteration = wire::CatalogChange::AlterTable;
using cluster::InvalidParameter;

absl::Status StillInUse(std::string_view what, std::string_view name) {
  return absl::FailedPreconditionError(fmt::format(
      "Attempt to change a resource which is still in use: {} is being deleted: {}", what, name));
}

wire::Index* IndexNamed(std::string_view name, wire::Table& table) {
  for (wire::Index& index : *table.mutable_indexes()) {
    if (index.name() == name) return &index;
  }
  return nullptr;
}

absl::StatusOr<wire::Index*> IndexTo(std::string_view verb, std::string_view name,
                                     wire::Table& table) {
  wire::Index* index = IndexNamed(name, table);
  if (index == nullptr) {
    return absl::NotFoundError(
        fmt::format("Requested resource not found: Index {} for table {}", name, table.name()));
  }
  if (!index->global() && !(index->has_vector() && verb == "delete")) {
    return Invalid("Cannot {} an index that is not a GlobalSecondaryIndex: {}", verb, name);
  }
  if (index->state() == wire::Index::DELETING) return StillInUse("Index", name);
  return index;
}

// Every partition must enter the change in its log before it acts on it.
void Enter(wire::Index::State state, wire::Index& index, CatalogEdit& edit) {
  index.set_state(state);
  index.set_since(edit.version());
  edit.RaiseFence();
}

// DynamoDB takes no other change of indexes during a phased build, and begins none during another.
absl::Status CheckPhasesAreAlone(const wire::Index& definition, const wire::Table& table) {
  const auto hinders = [&](const wire::Index& other) {
    return other.state() != wire::Index::ACTIVE && definition.vector().phased();
  };
  if (std::ranges::none_of(table.indexes(), hinders) && !HasPhasedBuild(table)) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError(std::string(cluster::kOneIndexAtOnce));
}

absl::Status AddIndex(const wire::Index& definition, WallTime now, wire::Table& table,
                      CatalogEdit& edit) {
  if (const wire::Index* namesake = IndexNamed(definition.name(), table)) {
    if (namesake->state() == wire::Index::DELETING) return StillInUse("Index", definition.name());
    return Invalid("Attempting to create an index which already exists");
  }
  RETURN_IF_ERROR(CheckPhasesAreAlone(definition, table));
  wire::Index& index = *table.add_indexes() = definition;
  index.set_id(edit.NewId());
  Enter(wire::Index::CREATING, index, edit);
  if (index.global()) return StartRates(index);
  index.mutable_vector()->set_added_unix_millis(UnixMillis(now));
  return absl::OkStatus();
}

absl::Status RemoveIndex(const std::string& name, WallTime now, wire::Table& table,
                         CatalogEdit& edit) {
  ASSIGN_OR_RETURN(wire::Index* const index, IndexTo("delete", name, table));
  if (cluster::IsAllocating(*index, now)) {
    return absl::FailedPreconditionError(fmt::format(
        "Attempt to change a resource which is still in use: Index creation is in resource "
        "allocation phase. Retry deletion during backfilling phase or when the index is active. "
        "Table: {} Index: {}",
        table.name(), name));
  }
  Enter(wire::Index::DELETING, *index, edit);
  return absl::OkStatus();
}

// An attribute has one type in all the keys that it is part of.
absl::Status CheckKeyTypes(const wire::Table& table) {
  std::vector<const wire::KeyAttribute*> keys = {&table.partition_key()};
  if (table.has_sort_key()) keys.push_back(&table.sort_key());
  for (const wire::Index& index : table.indexes()) {
    for (const wire::KeyAttribute& key : index.partition_key()) keys.push_back(&key);
    for (const wire::KeyAttribute& key : index.sort_key()) keys.push_back(&key);
    for (const wire::KeyAttribute& key : index.vector().filters()) keys.push_back(&key);
  }
  std::map<std::string_view, wire::KeyAttribute::Type> types;
  for (const wire::KeyAttribute* key : keys) {
    const wire::KeyAttribute::Type first = types.emplace(key->name(), key->type()).first->second;
    if (first == key->type()) continue;
    return InvalidParameter(
        "Attributes cannot be redefined. Attribute {} has the type {} in one key and {} in another",
        key->name(), wire::KeyAttribute::Type_Name(first),
        wire::KeyAttribute::Type_Name(key->type()));
  }
  for (const wire::Index& index : table.indexes()) {
    if (!index.has_vector() || !types.contains(index.vector().attribute())) continue;
    return InvalidParameter("The vector attribute {} cannot also be a key or a filter",
                            index.vector().attribute());
  }
  return absl::OkStatus();
}

absl::Status CheckIndexLimits(const wire::Table& table) {
  size_t global = 0;
  size_t projected = 0;
  for (const wire::Index& index : table.indexes()) {
    if (index.global()) ++global;
    projected += index.non_key_attributes().size();
  }
  if (global > cluster::kMaxGlobalIndexes) {
    return absl::ResourceExhaustedError(fmt::format(
        "Subscriber limit exceeded: Number of global secondary indexes exceeds per-table limit of "
        "{}",
        cluster::kMaxGlobalIndexes));
  }
  if (projected > cluster::kMaxProjectedAttributes) {
    return InvalidParameter(
        "Number of projected attributes in all indexes exceeds limit of {}, number of projected "
        "attributes:{}",
        cluster::kMaxProjectedAttributes, projected);
  }
  return absl::OkStatus();
}

absl::Status CheckTagLimits(const wire::Table& table) {
  if (std::cmp_greater(table.tags_size(), cluster::kMaxTags)) return cluster::TooManyTags();
  size_t bytes = 0;
  for (const wire::Tag& tag : table.tags()) bytes += tag.key().size() + tag.value().size();
  if (bytes <= cluster::kMaxTagBytes) return absl::OkStatus();
  return Invalid("Tag set size {} bytes is above max size limit of {} bytes", bytes,
                 cluster::kMaxTagBytes);
}

absl::Status CheckTable(const wire::Table& table) {
  RETURN_IF_ERROR(CheckIndexBilling(table));
  RETURN_IF_ERROR(cluster::ValidateVectorIndexes(table));
  RETURN_IF_ERROR(CheckKeyTypes(table));
  RETURN_IF_ERROR(CheckIndexLimits(table));
  return CheckTagLimits(table);
}

}  // namespace

bool HasPhasedBuild(const wire::Table& table) {
  return std::ranges::any_of(table.indexes(), [](const wire::Index& index) {
    return index.vector().phased() && index.state() == wire::Index::CREATING;
  });
}

absl::Status StartTable(wire::Table& table, WallTime now, CatalogEdit& edit) {
  RETURN_IF_ERROR(CheckTable(table));
  if (table.encryption().required()) RETURN_IF_ERROR(CheckCanRequireEncryption(edit.cluster()));
  table.set_id(edit.NewId());
  table.clear_version();
  table.set_created_unix_millis(UnixMillis(now));
  if (table.has_policy()) table.mutable_policy()->set_revision(edit.version());
  RETURN_IF_ERROR(StartRates(table, now));
  for (wire::Index& index : *table.mutable_indexes()) {
    index.set_id(edit.NewId());
    index.set_state(wire::Index::ACTIVE);
    index.set_since(edit.version());
    if (index.global()) RETURN_IF_ERROR(StartRates(index));
  }
  return absl::OkStatus();
}

absl::Status AlterTable(const Alteration& change, WallTime now, wire::Table& table,
                        CatalogEdit& edit) {
  if (table.deleting()) return StillInUse("Table", table.name());
  if (change.loading_table() != 0) {
    if (change.loading_table() != table.id() || !cluster::IsBeingLoaded(table)) {
      return absl::FailedPreconditionError(fmt::format(
          "Table {} is not being loaded under the id {}", table.name(), change.loading_table()));
    }
  } else if (table.restore().in_progress()) {
    return absl::FailedPreconditionError(
        "Attempt to change a resource which is still in use: Table is being restored: " +
        table.name());
  }
  for (const std::string& name : change.remove_indexes()) {
    RETURN_IF_ERROR(RemoveIndex(name, now, table, edit));
  }
  RETURN_IF_ERROR(ChangeRates(change, now, table));
  for (const Alteration::IndexRates& update : change.index_rates()) {
    ASSIGN_OR_RETURN(wire::Index* const index, IndexTo("update", update.index(), table));
    RETURN_IF_ERROR(ChangeRates(update.rates(), *index));
  }
  for (const wire::Index& index : change.add_indexes()) {
    RETURN_IF_ERROR(AddIndex(index, now, table, edit));
  }
  if (change.has_deletion_protection()) table.set_deletion_protection(change.deletion_protection());
  if (change.has_infrequent_access()) table.set_infrequent_access(change.infrequent_access());
  if (change.encryption().required()) RETURN_IF_ERROR(CheckCanRequireEncryption(edit.cluster()));
  if (change.has_encryption()) *table.mutable_encryption() = change.encryption();
  ChangeTags(change, table);
  return CheckTable(table);
}

}  // namespace roundel::node
