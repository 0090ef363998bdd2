#include "router/ops/items/page.h"

#include <utility>

#include "item/expression_codec.h"

namespace roundel::router {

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
