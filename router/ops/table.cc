#include "router/ops/table.h"

#include <algorithm>

#include "router/errors.h"

namespace roundel::router {
namespace {

// An invalid request is almost always just that, so it does not wait long for a second opinion.
constexpr Duration kSchemaDoubt = 250ms;

item::KeyAttribute AttributeOf(const wire::KeyAttribute& attribute) {
  switch (attribute.type()) {
    case wire::KeyAttribute::NUMBER:
      return {attribute.name(), item::Type::kNumber};
    case wire::KeyAttribute::BINARY:
      return {attribute.name(), item::Type::kBinary};
    default:
      return {attribute.name(), item::Type::kString};
  }
}

}  // namespace

absl::StatusOr<Table> FindTable(const cluster::Catalog& catalog, std::string_view name) {
  cluster::TablePtr entry = catalog.FindTable(name);
  if (entry == nullptr || entry->deleting()) return ResourceNotFound();
  item::KeySchema schema = SchemaOf(*entry);
  return Table{std::move(entry), std::move(schema)};
}

item::KeySchema SchemaOf(const wire::Table& table) {
  item::KeySchema schema{.partition = AttributeOf(table.partition_key())};
  if (table.has_sort_key()) schema.sort = AttributeOf(table.sort_key());
  return schema;
}

Answer<wire::Reply> CallPartition(Context context, const Table& table, Token token,
                                  wire::Request request) {
  auto reply = co_await context.client.Call(token, std::move(request), context.deadline);
  if (reply.ok()) CO_RETURN_IF_ERROR(StatusOf(*reply, *table.entry));
  co_return std::move(reply);
}

ConsumedCapacity CostOf(const wire::Reply& reply, const Table& table) {
  return {table.entry->name(), reply.charge().units(), reply.charge().bytes()};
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
