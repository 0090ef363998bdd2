#include "router/ops/items/page.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "cluster/table_limits.h"
#include "item/expression_codec.h"
#include "item/key_condition.h"
#include "item/messages.h"
#include "router/ops/items/key_use.h"

namespace roundel::router {

namespace {

// For a Scan's range, whose upper bound is the end of a token.
Token LastTokenOf(const item::KeyRange& range) {
  std::string end = range.upper.substr(0, sizeof(Token));
  end.resize(sizeof(Token));
  return {item::TokenOf(end).value - 1};
}

Token Reach(const wire::Reply& reply, Token last) {
  return reply.has_last_token() ? std::min(last, Token{reply.last_token()}) : last;
}

// A node that does not know the id is taken to have a page of it.
const wire::Measures::Part& PartOf(const wire::Reply& measure, TableId id) {
  static const wire::Measures::Part kUnknown = [] {
    wire::Measures::Part part;
    part.set_count(1);
    part.set_bytes(cluster::kPageBytes);
    return part;
  }();
  const auto& parts = measure.measures().parts();
  const auto found = std::ranges::find(parts, id.value, &wire::Measures::Part::id);
  return found != parts.end() ? *found : kUnknown;
}

}  // namespace

absl::StatusOr<Source> Source::Of(const Table& table, const PageOptions& options,
                                  std::string_view operation) {
  Source source(table);
  if (!options.index_name) return source;
  const cluster::Index* index = table.FindIndex(*options.index_name);
  if (index == nullptr || index->deleting()) {
    return Invalid("The table does not have the specified index: {}", *options.index_name);
  }
  if (index->schema.vector)
    return Invalid("{} operation not supported on this index type", operation);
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
    if (key.size() != size || value == nullptr || value->type() != type) {
      return Invalid("The provided starting key is invalid");
    }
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
  const Token last = LastTokenOf(range);
  next_.mutable_read_range()->set_backward(backward);
  CO_ASSIGN_OR_RETURN(wire::Reply reply, co_await Ask(context, next_, std::move(range)));
  co_return Add(reply, last);
}

Task<absl::Status> PageReader::ReadWhole(Context context, std::vector<item::KeyRange> ranges) {
  wire::Request probe;
  probe.set_eventual(next_.eventual());
  probe.mutable_measure()->set_table(source_.table().id().value);
  probe.mutable_measure()->set_probe(source_.id().value);
  std::vector<Answer<wire::Reply>> probes;
  probes.reserve(ranges.size());
  for (const item::KeyRange& range : ranges) {
    probes.push_back(CallPartition(context, source_.table(), item::TokenOf(range.lower), probe));
  }
  const std::vector<absl::StatusOr<wire::Reply>> measures = co_await WhenAll(std::move(probes));

  std::vector<wire::Request> requests = PlanWhole(measures);
  std::vector<Answer<wire::Reply>> reads;
  for (size_t i = 0; i < requests.size(); ++i) {
    if (requests[i].has_read_range())
      reads.push_back(Ask(context, std::move(requests[i]), ranges[i]));
  }
  std::vector<absl::StatusOr<wire::Reply>> replies = co_await WhenAll(std::move(reads));

  // Whatever has turned out otherwise than planned is left for Read.
  auto next = replies.begin();
  for (size_t i = 0; i < requests.size(); ++i) {
    const Token last = LastTokenOf(ranges[i]);
    if (PartOf(*measures[i], source_.id()).count() == 0) {
      reached_ = Reach(*measures[i], last);
    } else if (absl::StatusOr<wire::Reply>& reply = *next++; reply.ok() && FitsWhole(*reply)) {
      CO_RETURN_IF_ERROR(Add(*reply, last));
    } else {
      break;
    }
    if (reached_ != last) break;
  }
  co_return absl::OkStatus();
}

Answer<wire::Reply> PageReader::Ask(const Context& context, wire::Request request,
                                    item::KeyRange range) const {
  const Token token = item::TokenOf(range.lower);
  request.mutable_read_range()->set_lower(std::move(range.lower));
  request.mutable_read_range()->set_upper(std::move(range.upper));
  return CallPartition(context, source_.table(), token, std::move(request));
}

// A range that has no rows gets an empty request.
std::vector<wire::Request> PageReader::PlanWhole(
    const std::vector<absl::StatusOr<wire::Reply>>& measures) const {
  std::vector<wire::Request> requests;
  wire::Request request = next_;
  wire::ReadRange& read = *request.mutable_read_range();
  for (const absl::StatusOr<wire::Reply>& measure : measures) {
    if (!measure.ok()) break;
    const wire::Measures::Part& part = PartOf(*measure, source_.id());
    if (part.count() == 0) {
      requests.emplace_back();
      continue;
    }
    // No measure foretells how many items match, or how large the fetched ones are.
    if (read.offset() > 0 || read.fetch() || (read.limit() > 0 && part.count() >= read.limit()) ||
        read.bytes_before() + part.bytes() >= cluster::kPageBytes) {
      break;
    }
    requests.push_back(request);
    read.set_bytes_before(read.bytes_before() + part.bytes());
    if (read.limit() > 0) read.set_limit(read.limit() - part.count());
  }
  return requests;
}

bool PageReader::FitsWhole(const wire::Reply& reply) const {
  const wire::ReadRange& read = next_.read_range();
  return reply.page().last_key().empty() &&
         (read.limit() == 0 || reply.page().scanned() < read.limit()) &&
         read.bytes_before() + CostOf(reply, source_.table()).bytes < cluster::kPageBytes;
}

absl::Status PageReader::Add(wire::Reply& reply, Token last) {
  reached_ = Reach(reply, last);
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
