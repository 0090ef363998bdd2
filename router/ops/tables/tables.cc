// CreateTable, DescribeTable, ListTables, UpdateTable and DeleteTable.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "cluster/reserve.h"
#include "router/ops/catalog_change.h"
#include "router/ops/operations.h"
#include "router/ops/tables/inspect_table.h"
#include "router/ops/tables/table_entry.h"
#include "router/ops/tables/table_rules.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

// Gives one node's consumption, and adds it to the table's.
Consumption Accumulate(const wire::FlowUsage& flow, Consumption& sum) {
  const Consumption node{.units_per_second = flow.units_per_second(),
                         .units = flow.totals().units(),
                         .bytes = flow.totals().bytes(),
                         .throttled_requests = flow.totals().throttled_requests()};
  sum.units_per_second += node.units_per_second;
  sum.units += node.units;
  sum.bytes += node.bytes;
  sum.throttled_requests += node.throttled_requests;
  return node;
}

TableUsage UsageOf(const wire::TableUsage& reported, const wire::Throughput& throughput,
                   const cluster::Catalog& catalog) {
  TableUsage usage;
  for (const wire::TableUsage::Node& node : reported.nodes()) {
    const wire::Member* member = catalog.FindMember(NodeId{node.id()});
    if (member == nullptr) continue;
    usage.nodes.push_back({.address = member->address(),
                           .read = Accumulate(node.read(), usage.read),
                           .write = Accumulate(node.write(), usage.write)});
  }
  std::ranges::sort(usage.nodes, {}, &NodeUsage::address);

  if (!catalog.settings().no_throttle()) {
    const double seconds = cluster::ReserveSeconds(throughput, catalog.settings());
    usage.read_reserve = {reported.read_reserve(),
                          seconds * static_cast<double>(throughput.read_units())};
    usage.write_reserve = {reported.write_reserve(),
                           seconds * static_cast<double>(throughput.write_units())};
  }
  return usage;
}

// `account` is a table or a global index. One that is being deleted has no usage.
Answer<TableUsage> AskUsage(Context context, const cluster::Catalog& catalog,
                            const wire::Table& account) {
  wire::Request ask;
  ask.mutable_describe_usage()->set_table(account.id());
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await context.proxy.CallCatalog(std::move(ask), context.deadline));
  co_return UsageOf(reply.usage(), account.throughput(), catalog);
}

absl::Status ValidateListTables(const ListTablesRequest& request) {
  Constraints constraints;
  constraints.CheckRange("limit", request.limit, 1, kMaxTablesListed);
  if (request.exclusive_start_table_name) {
    constraints.CheckTableName("exclusiveStartTableName", *request.exclusive_start_table_name);
  }
  return constraints.status();
}

absl::Status ValidateUpdateTable(const UpdateTableRequest& request) {
  RETURN_IF_ERROR(ValidateTableName(request.table_name));
  if (ChangesNothing(request)) {
    return Invalid(
        "At least one of ProvisionedThroughput, BillingMode, UpdateStreamEnabled, "
        "GlobalSecondaryIndexUpdates or SSESpecification or ReplicaUpdates is required");
  }
  RETURN_IF_ERROR(ValidateRateChange(request.rates));
  RETURN_IF_ERROR(ValidateIndexUpdates(request));
  RETURN_IF_ERROR(ValidateTags(request.add_tags));
  return ValidateTagKeys(request.remove_tags);
}

bool HasChangingStream(const cluster::Table& table) {
  const wire::Stream* stream = LatestStreamOf(table);
  return stream != nullptr && cluster::IsChanging(*stream);
}

bool IsBeingDeleted(const cluster::Table& table) { return table.entry.deleting(); }

}  // namespace

Answer<TableDescription> Run(Context context, CreateTableRequest request) {
  CO_RETURN_IF_ERROR(ValidateDefinition(request.table));
  wire::CatalogChange change;
  *change.mutable_create_table() = ToWire(request.table);
  CO_ASSIGN_OR_RETURN(
      ChangedTable created,
      co_await ChangeTable(context, request.table.name, std::move(change), request.request_id));
  co_return std::move(created.description);
}

Answer<DescribeTableResponse> Run(Context context, DescribeTableRequest request) {
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await CatalogWithTable(context, request.table_name));
  const cluster::Table& table = *catalog->FindTable(request.table_name);

  std::vector<Answer<TableUsage>> asks;
  asks.push_back(AskUsage(context, *catalog, table.entry));
  for (const cluster::Index& index : table.indexes) {
    if (index.entry.global()) asks.push_back(AskUsage(context, *catalog, index.account));
  }
  Task<TableDescription> measuring = MeasureTable(context, *catalog, table);
  measuring.Start();
  std::vector<absl::StatusOr<TableUsage>> usages = co_await WhenAll(std::move(asks));

  DescribeTableResponse response;
  response.table = co_await measuring;
  auto usage = usages.begin();
  CO_ASSIGN_OR_RETURN(response.usage, std::move(*usage++));
  for (const cluster::Index& index : table.indexes) {
    if (!index.entry.global()) continue;
    CO_ASSIGN_OR_RETURN(response.index_usage[index.entry.name()], std::move(*usage++));
  }
  co_return std::move(response);
}

Answer<ListTablesResponse> Run(Context context, ListTablesRequest request) {
  CO_RETURN_IF_ERROR(ValidateListTables(request));
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));

  ListTablesResponse response;
  const cluster::Catalog::Tables& tables = catalog->tables();
  for (auto next = tables.upper_bound(request.exclusive_start_table_name.value_or(""));
       next != tables.end(); ++next) {
    if (next->second->hidden() || !context.caller.May(Role::kReadOnly, next->first)) continue;
    if (std::ssize(response.table_names) == request.limit.value_or(kMaxTablesListed)) {
      response.last_evaluated_table_name = response.table_names.back();
      break;
    }
    response.table_names.push_back(next->first);
  }
  co_return response;
}

Answer<TableDescription> Run(Context context, UpdateTableRequest request) {
  CO_RETURN_IF_ERROR(ValidateUpdateTable(request));
  wire::CatalogChange change;
  *change.mutable_alter_table() = ToWire(request);
  CO_ASSIGN_OR_RETURN(
      ChangedTable updated,
      co_await ChangeTable(context, request.table_name, std::move(change), request.request_id));
  if (request.enable_stream || request.disable_stream) {
    co_await AwaitChange(context, updated, HasChangingStream);
    const cluster::Catalog& catalog = *context.proxy.catalog();
    const cluster::Table* table = catalog.FindTable(updated.description.id);
    if (table != nullptr && catalog.version() >= updated.version) {
      co_return DescriptionOf(*table, updated.description.cluster, context.loop.WallClock());
    }
  }
  co_return std::move(updated.description);
}

Answer<TableDescription> Run(Context context, DeleteTableRequest request) {
  CO_RETURN_IF_ERROR(ValidateTableName(request.table_name));
  wire::CatalogChange change;
  change.set_delete_table(request.table_name);
  CO_ASSIGN_OR_RETURN(
      ChangedTable deleting,
      co_await ChangeTable(context, request.table_name, std::move(change), request.request_id));
  co_await AwaitChange(context, deleting, IsBeingDeleted);
  co_return std::move(deleting.description);
}

}  // namespace roundel::router
