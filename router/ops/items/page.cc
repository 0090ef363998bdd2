#include "router/ops/items/page.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "item/expression_codec.h"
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

absl::Status ValidatePageOptions(const PageOptions& options) {
  if (options.index_name) {
    Constraints constraints;
    constraints.CheckTableName("indexName", *options.index_name);
    RETURN_IF_ERROR(constraints.status());
  }
  const bool projects = options.projection_expression || options.trees.projection;
  if (options.select == Select::kSpecificAttributes && !projects) {
    return Invalid(
        "Must specify the AttributesToGet or ProjectionExpression when choosing to get "
        "SPECIFIC_ATTRIBUTES");
  }
  if (options.select == Select::kAllAttributes && projects) {
    return Invalid("Cannot specify the ProjectionExpression when choosing to get ALL_ATTRIBUTES");
  }
  if (options.select == Select::kAllProjectedAttributes && projects) {
    return Invalid(
        "Cannot specify the ProjectionExpression when choosing to get ALL_PROJECTED_ATTRIBUTES");
  }
  if (options.select == Select::kAllProjectedAttributes && !options.index_name) {
    return Invalid("ALL_PROJECTED_ATTRIBUTES can be used only when Querying using an IndexName");
  }
  if (options.select == Select::kCount && projects) {
    return Invalid("Cannot specify the ProjectionExpression when choosing to get only the Count");
  }
  return absl::OkStatus();
}

PageReader::PageReader(const Source& source, const PageOptions& options,
                       const Expressions& expressions)
    : source_(source) {
  page_.consumed.table_name = source.table().entry.name();
  next_.set_eventual(!options.consistent_read);
  wire::ReadRange& read = *next_.mutable_read_range();
  source.Address(read);
  if (expressions.filter) read.set_filter(item::EncodeCondition(*expressions.filter));
  if (expressions.projection) read.set_projection(item::EncodeProjection(*expressions.projection));
  read.set_count_only(options.select == Select::kCount);
  read.set_offset(options.offset);
  read.set_limit(options.limit.value_or(0));
}

Task<absl::Status> PageReader::Read(Context context, item::KeyRange range, bool backward) {
  const Token token = item::TokenOf(range.lower);
  wire::Request request = next_;
  wire::ReadRange& read = *request.mutable_read_range();
  read.set_lower(std::move(range.lower));
  read.set_upper(std::move(range.upper));
  read.set_backward(backward);
  CO_ASSIGN_OR_RETURN(wire::Reply reply,
                      co_await CallPartition(context, source_.table(), token, std::move(request)));
  co_return Add(reply);
}

absl::Status PageReader::Add(wire::Reply& reply) {
  wire::Page& part = *reply.mutable_page();
  for (std::string& encoded : *part.mutable_items()) page_.items.emplace_back(std::move(encoded));
  page_.count += part.count();
  page_.scanned_count += part.scanned();
  page_.offset_left = part.offset_left();
  AddCost(CostOf(reply, source_.table()), page_.consumed);
  if (!part.last_key().empty()) {
    ASSIGN_OR_RETURN(page_.last_evaluated_key, source_.DecodeKey(part.last_key()));
  }

  wire::ReadRange& read = *next_.mutable_read_range();
  read.set_offset(part.offset_left());
  if (read.limit() > 0) read.set_limit(read.limit() - (part.scanned() - part.scanned_in_offset()));
  read.set_bytes_before(page_.consumed.bytes);
  return absl::OkStatus();
}

}  // namespace roundel::router
