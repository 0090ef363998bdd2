// How an operation on items finds its table and reaches the table's partitions.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/status.h"
#include "cluster/catalog.h"
#include "item/key.h"
#include "router/ops/operations.h"

namespace roundel::router {

using cluster::Table;
using TableRef = std::reference_wrapper<const Table>;

// Counts `factor` times the encoded size of a request's expressions as held. They repeat a value
// wherever it is named, so they can be far larger than admission has foreseen. If they are, and
// there is no memory left, this refuses the request.
absl::Status HoldExpressions(const Context& context, size_t encoded_bytes, size_t factor);

// What nodes know an access key by, as wire::Request.access_key.
uint64_t HashOfKeyId(std::string_view key_id);

// A table that is being deleted is not found.
absl::StatusOr<TableRef> FindTable(const cluster::Catalog& catalog, std::string_view name);

// Sends `request` to the partition that holds `token`, on the account of the context's ticket.
Answer<wire::Reply> Call(Context context, Token token, wire::Request request);
// The same for a request that names several keys. The outcome may be WRONG_RANGE.
Answer<wire::Reply> Call(Context context, PartitionId partition, wire::Request request);
// The first, but any outcome other than OK becomes its error.
Answer<wire::Reply> CallPartition(Context context, const Table& table, Token token,
                                  wire::Request request);

ConsumedCapacity CostOf(const wire::Reply& reply, const Table& table);
void AddCost(const ConsumedCapacity& cost, ConsumedCapacity& sum);
// Keeps one sum for each table.
void AddCost(const ConsumedCapacity& cost, std::vector<ConsumedCapacity>& sums);

// After `failure` under the catalog `used`: a newer catalog that may overturn it, or else the error
// to report.
Answer<cluster::CatalogPtr> RefreshCatalog(Context context, const cluster::Catalog& used,
                                           absl::Status failure);

// Runs `attempt` with the cached catalog, so that requests go on when the catalog has no quorum.
// The cache may lack a new table, or hold an old one of the same name; so a refusal that rests on
// it is checked against a confirmed catalog, and the attempt, which changed nothing, runs once
// more.
template <typename Attempt>
auto WithCatalog(Context context, const Attempt& attempt)
    -> std::invoke_result_t<Attempt, const cluster::Catalog&> {
  cluster::CatalogPtr catalog = context.proxy.catalog();
  if (catalog == nullptr) {
    CO_ASSIGN_OR_RETURN(catalog, co_await context.proxy.KnownCatalog(context.deadline));
  }
  auto result = co_await attempt(*catalog);
  if (result.ok()) co_return std::move(result);
  CO_ASSIGN_OR_RETURN(catalog, co_await RefreshCatalog(context, *catalog, result.status()));
  co_return co_await attempt(*catalog);
}

}  // namespace roundel::router
