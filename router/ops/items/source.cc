#include "router/ops/items/source.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <vector>

#include "item/key_condition.h"
#include "item/messages.h"
#include "router/ops/items/key_use.h"

namespace roundel::router {

absl::StatusOr<Source> Source::Of(const Table& table, const PageOptions& options) {
  Source source(table);
  if (!options.index_name) return source;
  const cluster::Index* index = table.FindIndex(*options.index_name);
  if (index == nullptr || index->deleting()) {
    return Invalid("The table does not have the specified index: {}", *options.index_name);
  }
  if (index->entry.global() && options.consistent_read) {
    return Invalid("Consistent reads are not supported on global secondary indexes");
  }
  if (index->creating()) {
    return Invalid("Cannot read from backfilling global secondary index: {}", *options.index_name);
  }
  source.index_ = index;
  return source;
}

absl::Status Source::PlanAttributes(const PageOptions& options, const Expressions& expressions) {
  if (index_ != nullptr) RETURN_IF_ERROR(PlanFetch(options, expressions));
  if (expressions.projection) RETURN_IF_ERROR(CheckKeyPaths(table_, *expressions.projection));
  return expressions.filter ? CheckKeyPaths(table_, *expressions.filter) : absl::OkStatus();
}

// A local index fetches what it lacks. A global one cannot, so its filter sees only the entry.
absl::Status Source::PlanFetch(const PageOptions& options, const Expressions& expressions) {
  const auto lacks = [&](std::string_view attribute) {
    return !item::Projects(table_.schema, index_->schema, attribute);
  };
  const bool wants_all = options.select == Select::kAllAttributes &&
                         index_->schema.projection != item::ProjectionType::kAll;
  std::vector<std::string> lacking;
  for (size_t i = 0; expressions.projection && i < expressions.projection->paths.size(); ++i) {
    const std::string& attribute = expressions.projection->paths[i].attribute;
    if (lacks(attribute)) lacking.push_back(attribute);
  }

  if (!index_->entry.global()) {
    const bool filter_lacks =
        expressions.filter && std::ranges::any_of(item::AttributesIn(*expressions.filter), lacks);
    fetch_ = wants_all || !lacking.empty() || filter_lacks;
    return_entries_ = !wants_all;
  } else if (wants_all) {
    return item::InvalidParameter(
        fmt::format("Select type ALL_ATTRIBUTES is not supported for global secondary index {} "
                    "because its projection type is not ALL",
                    index_->entry.name()));
  } else if (!lacking.empty()) {
    return item::InvalidParameter(fmt::format("Global secondary index {} does not project [{}]",
                                              index_->entry.name(), absl::StrJoin(lacking, ", ")));
  }
  return absl::OkStatus();
}

void Source::Address(wire::ReadRange& read) const {
  read.set_table(table_.id().value);
  if (index_ != nullptr) read.set_index(index_->id().value);
  read.set_fetch(fetch_);
  read.set_return_entries(return_entries_);
}

absl::StatusOr<item::KeyRange> Source::RangeOf(const item::KeyCondition& condition) const {
  return index_ != nullptr ? item::RangeOf(condition, index_->schema)
                           : item::RangeOf(condition, table_.schema);
}

absl::Status Source::CheckFilterSparesKey(const item::Condition& filter) const {
  return index_ != nullptr ? item::CheckFilterSparesKey(filter, index_->schema)
                           : item::CheckFilterSparesKey(filter, table_.schema);
}

absl::Status Source::CheckStartKeyShape(const item::Item& key) const {
  std::vector<item::KeyAttribute> own{table_.schema.partition};
  if (table_.schema.sort) own.push_back(*table_.schema.sort);
  size_t size = own.size();
  if (index_ != nullptr) {
    own = index_->schema.partition;
    own.insert(own.end(), index_->schema.sort.begin(), index_->schema.sort.end());
    for (const item::KeyAttribute& part : own) size += table_.schema.Has(part.name) ? 0 : 1;
  }
  for (const auto& [name, type] : own) {
    const item::Value* value = key.Find(name);
    if (key.size() != size || value == nullptr) {
      return Invalid("The provided starting key is invalid");
    }
    if (value->type() != type) return Invalid("The provided key element does not match the schema");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Source::EncodeStartKey(const item::Item& key) const {
  if (index_ != nullptr) RETURN_IF_ERROR(CheckStartKeyShape(key));
  const absl::Status status = index_ != nullptr
                                  ? item::ValidateEntryKey(table_.schema, index_->schema, key)
                                  : item::ValidateKey(table_.schema, key);
  if (!status.ok()) return Invalid("The provided starting key is invalid: {}", MessageOf(status));
  return index_ != nullptr ? *item::EncodeEntryKey(table_.schema, index_->schema, key)
                           : item::EncodeKey(table_.schema, key);
}

absl::StatusOr<item::Item> Source::DecodeKey(std::string_view key) const {
  return index_ != nullptr ? item::DecodeEntryKey(table_.schema, index_->schema, key)
                           : item::DecodeKey(table_.schema, key);
}

}  // namespace roundel::router
