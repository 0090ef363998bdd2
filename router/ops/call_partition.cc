#include "router/ops/call_partition.h"

#include <xxhash.h>

#include <algorithm>

#include "router/errors.h"
#include "router/request_log.h"

namespace roundel::router {
namespace {

// An invalid request is almost always just that, so it does not wait long for a second opinion.
constexpr Duration kRefreshTimeout = 250ms;
// An expression holds a value wherever it names it, so a short request can have a large tree.
constexpr size_t kTreeFactor = 48;

size_t ExpressionBytesOf(const wire::Write& write) {
  return write.condition().size() + write.update().expression().size();
}

size_t ItemBytesOf(const wire::Reply& reply) {
  size_t bytes = reply.item().size() + reply.new_item().size();
  for (const wire::Reply& item : reply.items()) bytes += ItemBytesOf(item);
  for (const wire::Hits::Hit& hit : reply.hits().hits()) bytes += hit.item().size();
  return bytes;
}

size_t ChargedBytesOf(const wire::Reply& reply) {
  size_t bytes = reply.charge().bytes();
  for (const wire::IndexCharge& part : reply.index_charges()) bytes += part.charge().bytes();
  for (const wire::Reply& item : reply.items()) bytes += ChargedBytesOf(item);
  for (const wire::Hits::Hit& hit : reply.hits().hits()) bytes += hit.item().size();
  return bytes;
}

// What a partition would answer if the request's tables had no capacity left.
wire::Reply InjectedThrottle(const wire::Request& request) {
  wire::Reply throttled;
  throttled.set_outcome(wire::THROTTLED);
  const int items = request.prepare().writes_size() + request.read_versions().gets_size();
  if (items == 0) return throttled;
  wire::Reply cancelled;
  cancelled.set_outcome(wire::CANCELLED);
  for (int i = 0; i < items; ++i) *cancelled.add_items() = throttled;
  return cancelled;
}

Answer<wire::Reply> BeginCall(const Context& context, PartitionId partition, wire::Request request,
                              Instant began) {
  if (Trace* trace = context.caller.trace()) trace->BeginCall(began);
  if (context.throttled && !request.has_decide()) {
    return Finished<absl::StatusOr<wire::Reply>>(InjectedThrottle(request));
  }
  const std::atomic<bool>* abandoned = nullptr;
  if (context.ticket != nullptr) {
    const size_t bytes = ExpressionBytesOf(request.write()) + request.read_range().filter().size();
    absl::Status held = HoldExpressions(context, bytes, kTreeFactor);
    if (!held.ok()) return Finished<absl::StatusOr<wire::Reply>>(std::move(held));
    // A transaction that is left undecided would keep its locks.
    if (!request.has_decide()) abandoned = context.ticket->abandoned();
  }
  request.set_access_key(HashOfKeyId(context.caller.key_id()));
  return context.proxy.CallGroup(partition, std::move(request), context.deadline, abandoned);
}

void EndCall(const Context& context, PartitionId partition, Instant began,
             const absl::StatusOr<wire::Reply>& reply) {
  if (Trace* trace = context.caller.trace()) trace->EndCall(partition, began, context.loop.Now());
  if (context.ticket == nullptr || !reply.ok()) return;
  context.ticket->NoteMoved(ChargedBytesOf(*reply));
  context.ticket->NoteHeld(ItemBytesOf(*reply));
}

}  // namespace

absl::Status HoldExpressions(const Context& context, size_t encoded_bytes, size_t factor) {
  Admission::Ticket* const ticket = context.ticket;
  if (ticket == nullptr) return absl::OkStatus();
  ticket->NoteMoved(encoded_bytes);
  if (Admission::UnlessSmall(encoded_bytes) > ticket->bytes() && ticket->crowded()) {
    return RouterOverloaded();
  }
  ticket->NoteHeld(factor * encoded_bytes);
  return absl::OkStatus();
}

uint64_t HashOfKeyId(std::string_view key_id) {
  return key_id.empty() ? 0 : XXH3_64bits(key_id.data(), key_id.size());
}

absl::StatusOr<TableRef> FindTable(const cluster::Catalog& catalog, std::string_view name) {
  const Table* table = catalog.FindTable(name);
  if (table == nullptr || table->entry.deleting()) return ResourceNotFound();
  return TableRef(*table);
}

Answer<wire::Reply> Call(Context context, Token token, wire::Request request) {
  request.set_token(token.value);
  const PartitionId partition = context.proxy.PartitionOf(token);
  return Call(std::move(context), partition, std::move(request));
}

Answer<wire::Reply> Call(Context context, PartitionId partition, wire::Request request) {
  const Instant began = context.loop.Now();
  Answer<wire::Reply> call = BeginCall(context, partition, std::move(request), began);
  auto reply = co_await call;
  EndCall(context, partition, began, reply);
  co_return std::move(reply);
}

Answer<wire::Reply> CallPartition(Context context, const Table& table, Token token,
                                  wire::Request request) {
  request.set_token(token.value);
  const PartitionId partition = context.proxy.PartitionOf(token);
  const Instant began = context.loop.Now();
  Answer<wire::Reply> call = BeginCall(context, partition, std::move(request), began);
  auto reply = co_await call;
  EndCall(context, partition, began, reply);
  if (reply.ok()) CO_RETURN_IF_ERROR(StatusOf(*reply, table.entry));
  co_return std::move(reply);
}

ConsumedCapacity CostOf(const wire::Reply& reply, const Table& table) {
  ConsumedCapacity cost{table.entry.name(), reply.charge().units(), reply.charge().bytes()};
  for (const wire::IndexCharge& part : reply.index_charges()) {
    const wire::Charge& charge = part.charge();
    cost.units += charge.units();
    // A vector index's are apart.
    if (charge.units() > 0) cost.bytes += charge.bytes();
    // The node may know of an index that this router has yet to hear of.
    if (const cluster::Index* index = table.FindIndex(TableId{part.index()})) {
      cost.indexes.push_back({index->entry.name(), index->entry.global(), charge.units(),
                              charge.bytes(), index->entry.has_vector()});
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

Answer<cluster::CatalogPtr> RefreshCatalog(Context context, const cluster::Catalog& used,
                                           absl::Status failure) {
  const bool not_found = absl::IsNotFound(failure);
  if (!not_found && !absl::IsInvalidArgument(failure)) co_return failure;

  Instant deadline = context.deadline;
  if (!not_found) deadline = std::min(deadline, context.loop.Now() + kRefreshTimeout);
  auto confirmed = co_await context.proxy.ConfirmedCatalog(deadline);
  if (!confirmed.ok() && not_found) {
    co_return WithContext(confirmed.status(), "Looking for the table");
  }
  if (!confirmed.ok() || (*confirmed)->version() == used.version()) co_return failure;
  co_return std::move(confirmed);
}

}  // namespace roundel::router
