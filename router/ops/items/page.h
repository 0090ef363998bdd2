// What Query and Scan share.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "router/ops/call_partition.h"
#include "router/ops/validate.h"

namespace roundel::router {

// What a Query or a Scan reads: a table or one of its indexes. The table must outlive it.
class Source {
 public:
  // Checks that the index exists and can be read.
  static absl::StatusOr<Source> Of(const Table& table, const PageOptions& options,
                                   std::string_view operation);

  // Checks that it can give the attributes that the request asks for. Call it before Address.
  absl::Status PlanAttributes(const PageOptions& options, const Expressions& expressions);

  const Table& table() const { return table_; }
  // Null if it is the table.
  const cluster::Index* index() const { return index_; }
  // Of the table or the index.
  TableId id() const { return index_ != nullptr ? index_->id() : table_.id(); }
  void Address(wire::ReadRange& read) const;

  absl::StatusOr<item::KeyRange> RangeOf(const item::KeyCondition& condition) const;
  absl::Status CheckFilterSparesKey(const item::Condition& filter) const;
  // Checks the names and types of a start key's attributes. EncodeStartKey checks all of it.
  absl::Status CheckStartKeyShape(const item::Item& key) const;
  absl::StatusOr<std::string> EncodeStartKey(const item::Item& key) const;
  absl::StatusOr<item::Item> DecodeKey(std::string_view key) const;

 private:
  explicit Source(const Table& table) : table_(table) {}

  absl::Status PlanFetch(const PageOptions& options, const Expressions& expressions);

  const Table& table_;
  const cluster::Index* index_ = nullptr;
  // As in wire::ReadRange.
  bool fetch_ = false;
  bool return_entries_ = false;
};

absl::Status ValidatePageOptions(const PageOptions& options);

// Fills one page from one or more ranges of keys. Its source must outlive it.
class PageReader {
 public:
  PageReader(const Source& source, const PageOptions& options, const Expressions& expressions);

  // Adds to the page from a range within one partition. An empty upper bound is none. If the
  // partition has split, it goes no further than `reached`.
  Task<absl::Status> Read(Context context, item::KeyRange range, bool backward);
  // The same for as many of the ranges, from the first on, as fit the page whole. It asks their
  // partitions how much they hold, and then reads them all at once.
  Task<absl::Status> ReadWhole(Context context, std::vector<item::KeyRange> ranges);
  // The last token of the last range that was read, or of its partition if that is less.
  Token reached() const { return reached_; }

  // Whether the limit or the page's size has been reached.
  bool full() const { return page_.last_evaluated_key.has_value(); }
  PageResponse Take() { return std::move(page_); }

 private:
  Answer<wire::Reply> Ask(const Context& context, wire::Request request,
                          item::KeyRange range) const;
  // The requests for those of the ranges that fit the page, by what their partitions said.
  std::vector<wire::Request> PlanWhole(
      const std::vector<absl::StatusOr<wire::Reply>>& measures) const;
  bool FitsWhole(const wire::Reply& reply) const;
  absl::Status Add(wire::Reply& reply, Token last);

  const Source& source_;
  // The request for the next range, but for its bounds.
  wire::Request next_;
  PageResponse page_;
  Token reached_;
};

}  // namespace roundel::router
