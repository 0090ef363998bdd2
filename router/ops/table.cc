#include "router/ops/table.h"

#include <algorithm>

#include "router/errors.h"

namespace roundel::router {
namespace {

// An invalid request is almost always just that, so it does not wait long for a second opinion.
constexpr Duration kSchemaDoubt = 250ms;

}  // namespace

absl::StatusOr<TableRef> FindTable(const cluster::Catalog& catalog, std::string_view name) {
  const Table* table = catalog.FindTable(name);
  if (table == nullptr || table->entry.deleting()) return ResourceNotFound();
  return TableRef(*table);
}

Answer<wire::Reply> CallPartition(Context context, const Table& table, Token token,
                                  wire::Request request) {
  auto reply = co_await context.client.Call(token, std::move(request), context.deadline);
  if (reply.ok()) CO_RETURN_IF_ERROR(StatusOf(*reply, table.entry));
  co_return std::move(reply);
}

ConsumedCapacity CostOf(const wire::Reply& reply, const Table& table) {
  ConsumedCapacity cost{table.entry.name(), reply.charge().units(), reply.charge().bytes()};
  for (const wire::IndexCharge& part : reply.index_charges()) {
    const wire::Charge& charge = part.charge();
    cost.units += charge.units();
    cost.bytes += charge.bytes();
    // The node may know of an index that this router has yet to hear of.
    if (const cluster::Index* index = table.FindIndex(TableId{part.index()})) {
      cost.indexes.push_back(
          {index->entry.name(), index->entry.global(), charge.units(), charge.bytes()});
    }
  }
  return cost;
}

void AddCost(const ConsumedCapacity& cost, ConsumedCapacity& sum) {
  sum.units += cost.units;
  sum.bytes += cost.bytes;
  for (const IndexCapacity& part : cost.indexes) {
    const auto same = std::ranges::find(sum.indexes, part.index_name, &IndexCapacity::index_name);
    if (same == sum.indexes.end()) {
      sum.indexes.push_back(part);
    } else {
      same->units += part.units;
      same->bytes += part.bytes;
    }
  }
}

void AddCost(const ConsumedCapacity& cost, std::vector<ConsumedCapacity>& sums) {
  const auto same = std::ranges::find(sums, cost.table_name, &ConsumedCapacity::table_name);
  if (same == sums.end()) {
    sums.push_back(cost);
  } else {
    AddCost(cost, *same);
  }
}

Answer<cluster::CatalogPtr> Reconsider(Context context, const cluster::Catalog& used,
                                       absl::Status failure) {
  const bool not_found = absl::IsNotFound(failure);
  if (!not_found && !absl::IsInvalidArgument(failure)) co_return failure;

  Instant deadline = context.deadline;
  if (!not_found) deadline = std::min(deadline, context.loop.Now() + kSchemaDoubt);
  auto confirmed = co_await context.client.ConfirmedCatalog(deadline);
  if (!confirmed.ok() && not_found) {
    co_return WithContext(confirmed.status(), "Looking for the table");
  }
  if (!confirmed.ok() || (*confirmed)->version() == used.version()) co_return failure;
  co_return std::move(confirmed);
}

}  // namespace roundel::router
