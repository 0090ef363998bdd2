// What Query and Scan share.
#pragma once

#include <absl/status/statusor.h>

#include "router/ops/items/source.h"
#include "router/ops/validate.h"

namespace roundel::router {

absl::Status ValidatePageOptions(const PageOptions& options);

// Fills one page from one or more ranges of keys. Its source must outlive it.
class PageReader {
 public:
  PageReader(const Source& source, const PageOptions& options, const Expressions& expressions);

  // Adds to the page from a range within one partition. An empty upper bound is none.
  Task<absl::Status> Read(Context context, item::KeyRange range, bool backward);

  // Whether the limit or the page's size has been reached.
  bool full() const { return page_.last_evaluated_key.has_value(); }
  PageResponse Take() { return std::move(page_); }

 private:
  absl::Status Add(wire::Reply& reply);

  const Source& source_;
  // The request for the next range, but for its bounds.
  wire::Request next_;
  PageResponse page_;
};

}  // namespace roundel::router
