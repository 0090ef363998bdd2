#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <utility>

#include "base/status.h"
#include "cluster/load.h"
#include "cluster/reserve.h"
#include "router/errors.h"
#include "router/ops/admin/key_start.h"
#include "router/ops/admin/load.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

// The figures are advisory, so whoever is slow to answer is left out.
constexpr Duration kLoadPatience = 1s;

// What has rates of its own: a table, or one of its global indexes.
struct Metered {
  const cluster::Table* table = nullptr;
  const cluster::Index* index = nullptr;

  const wire::Table& account() const { return index != nullptr ? index->account : table->entry; }
};

// The nodes' answers, added up by account.
struct Served {
  std::map<uint64_t, wire::NodeLoad::Account> accounts;
  std::vector<std::string> silent_nodes;
};

bool IsLive(const cluster::Table* table) {
  return table != nullptr && !table->hidden() && !table->entry.deleting();
}

void AppendMetered(const cluster::Table& table, std::vector<Metered>& all) {
  all.push_back({&table});
  for (const cluster::Index& index : table.indexes) {
    if (index.entry.global() && !index.deleting()) all.push_back({&table, &index});
  }
}

Instant Shortly(const Context& context) {
  return std::min(context.deadline, context.loop.Now() + kLoadPatience);
}

// The cached catalog does while the catalog has no quorum, which is when people come looking.
Answer<cluster::CatalogPtr> BestCatalog(Context context) {
  auto catalog = co_await context.proxy.ConfirmedCatalog(Shortly(context));
  if (!catalog.ok()) catalog = co_await context.proxy.KnownCatalog(context.deadline);
  co_return std::move(catalog);
}

void AddHistory(const google::protobuf::RepeatedField<float>& part,
                google::protobuf::RepeatedField<float>& sum) {
  while (sum.size() < part.size()) sum.Add(0);
  for (int i = 0; i < part.size(); ++i) sum[i] += part[i];
}

void AddFlow(const wire::FlowLoad& part, wire::FlowLoad& sum) {
  sum.set_units_per_second(sum.units_per_second() + part.units_per_second());
  sum.set_throttled_per_second(sum.throttled_per_second() + part.throttled_per_second());
  sum.set_units(sum.units() + part.units());
  sum.set_exact_units(sum.exact_units() + part.exact_units());
  sum.set_scan_units(sum.scan_units() + part.scan_units());
  sum.set_throttled_requests(sum.throttled_requests() + part.throttled_requests());
  sum.mutable_keys()->MergeFrom(part.keys());
  AddHistory(part.units_history(), *sum.mutable_units_history());
  AddHistory(part.throttled_history(), *sum.mutable_throttled_history());
}

Task<Served> AskNodesForLoad(Context context, const wire::Cluster& cluster, wire::Request ask) {
  std::vector<Answer<wire::Reply>> calls;
  for (const wire::Member& member : cluster.members()) {
    calls.push_back(context.proxy.CallNode(member.address(), ask, Shortly(context)));
  }
  const std::vector<absl::StatusOr<wire::Reply>> replies = co_await WhenAll(std::move(calls));

  Served served;
  for (int i = 0; i < cluster.members_size(); ++i) {
    if (!replies[i].ok() || !replies[i]->has_load()) {
      served.silent_nodes.push_back(cluster.members(i).address());
      continue;
    }
    for (const wire::NodeLoad::Account& part : replies[i]->load().accounts()) {
      wire::NodeLoad::Account& sum = served.accounts[part.id()];
      AddFlow(part.read(), *sum.mutable_read());
      AddFlow(part.write(), *sum.mutable_write());
    }
  }
  co_return served;
}

double ShareOf(double part, double whole) {
  return whole > 0 ? std::clamp(part / whole, 0.0, 1.0) : 0;
}

// A key is on several nodes' lists if its leader has changed, or followers have served it.
std::vector<HotKey> HotKeysOf(const cluster::Catalog& catalog, const wire::FlowLoad& served,
                              std::span<const item::KeyAttribute> partition_key, size_t most) {
  std::map<Token, HotKey> by_token;
  for (const wire::FlowLoad::Key& counted : served.keys()) {
    const Token token = item::TokenOf(counted.start());
    KeyStart start = DecodeKeyStart(partition_key, counted.start());
    HotKey& key = by_token[token];
    key.key = std::move(start.attributes);
    key.truncated = start.truncated;
    key.partition = {catalog.PartitionOf(token).id()};
    key.units += counted.units();
    key.throttled_requests += counted.throttled_requests();
  }
  std::vector<HotKey> keys;
  for (auto& [token, key] : by_token) {
    key.share = ShareOf(key.units + static_cast<double>(key.throttled_requests),
                        served.units() + static_cast<double>(served.throttled_requests()));
    keys.push_back(std::move(key));
  }
  std::ranges::stable_sort(keys, std::greater(), &HotKey::share);
  keys.resize(std::min(keys.size(), most));
  return keys;
}

FlowLoad FlowLoadOf(const wire::FlowLoad& served, uint64_t limit, bool in_full) {
  FlowLoad flow{
      .limit = limit,
      .units_per_second = served.units_per_second(),
      .throttled_per_second = served.throttled_per_second(),
      .units = served.units(),
      .throttled_requests = served.throttled_requests(),
      .rounding_share = ShareOf(served.units() - served.exact_units(), served.units()),
      .scan_share = ShareOf(served.scan_units(), served.units()),
      .units_history = {served.units_history().begin(), served.units_history().end()},
      .throttled_history = {served.throttled_history().begin(), served.throttled_history().end()}};
  if (in_full) {
    flow.units_history.resize(cluster::kLoadHistorySteps);
    flow.throttled_history.resize(cluster::kLoadHistorySteps);
  }
  return flow;
}

TableLoad TableLoadOf(const cluster::Catalog& catalog, Metered metered,
                      const wire::NodeLoad::Account& served, bool in_full) {
  const wire::Throughput& throughput = metered.account().throughput();
  TableLoad load{.table_name = metered.table->entry.name(),
                 .provisioned = throughput.provisioned(),
                 .read = FlowLoadOf(served.read(), throughput.read_units(), in_full),
                 .write = FlowLoadOf(served.write(), throughput.write_units(), in_full)};

  const std::span<const item::KeyAttribute> written_by(&metered.table->schema.partition, 1);
  std::span<const item::KeyAttribute> read_by = written_by;
  if (metered.index != nullptr) {
    load.index_name = metered.index->entry.name();
    read_by = metered.index->schema.partition;
  }
  const size_t most = in_full ? cluster::kMostHotKeys : 1;
  load.read.hot_keys = HotKeysOf(catalog, served.read(), read_by, most);
  load.write.hot_keys = HotKeysOf(catalog, served.write(), written_by, most);
  ExplainLoad(catalog.settings(), load);
  return load;
}

Answer<wire::Reply> AskForReserves(Context context, const wire::Table& account) {
  wire::Request ask;
  ask.mutable_describe_usage()->set_table(account.id());
  return context.proxy.CallCatalog(std::move(ask), Shortly(context));
}

void SetReserves(const wire::TableUsage& usage, double seconds, TableLoad& load) {
  const auto set = [seconds](FlowLoad& flow, double units) {
    if (flow.limit > 0) flow.reserve = {units, seconds * static_cast<double>(flow.limit)};
  };
  set(load.read, usage.read_reserve());
  set(load.write, usage.write_reserve());
}

Task<DescribeLoadResponse> LoadOfOne(Context context, const cluster::Catalog& catalog,
                                     const cluster::Table& table) {
  std::vector<Metered> all;
  AppendMetered(table, all);
  wire::Request ask;
  std::vector<Answer<wire::Reply>> asks;
  for (const Metered& metered : all) {
    ask.mutable_describe_load()->add_accounts(metered.account().id());
    asks.push_back(AskForReserves(context, metered.account()));
  }
  Task<Served> asking = AskNodesForLoad(context, catalog.cluster(), std::move(ask));
  asking.Start();
  const std::vector<absl::StatusOr<wire::Reply>> usages = co_await WhenAll(std::move(asks));
  Served served = co_await asking;

  DescribeLoadResponse response{.silent_nodes = std::move(served.silent_nodes)};
  for (size_t i = 0; i < all.size(); ++i) {
    const wire::Table& account = all[i].account();
    TableLoad& load = response.tables.emplace_back(
        TableLoadOf(catalog, all[i], served.accounts[account.id()], /*in_full=*/true));
    if (catalog.settings().no_throttle() || !usages[i].ok() || !usages[i]->has_usage()) continue;
    SetReserves(usages[i]->usage(),
                cluster::ReserveSeconds(account.throughput(), catalog.settings()), load);
  }
  co_return response;
}

Task<DescribeLoadResponse> LoadOfAll(Context context, const cluster::Catalog& catalog) {
  wire::Request ask;
  ask.mutable_describe_load();
  Served served = co_await AskNodesForLoad(context, catalog.cluster(), std::move(ask));

  std::vector<Metered> all;
  for (const auto& [name, table] : catalog.tables()) {
    if (IsLive(table.get()) && context.caller.May(Role::kReadOnly, name))
      AppendMetered(*table, all);
  }
  std::ranges::stable_sort(all, std::greater(), [&served](const Metered& metered) {
    const auto found = served.accounts.find(metered.account().id());
    if (found == served.accounts.end()) return 0.0;
    const wire::FlowLoad& read = found->second.read();
    const wire::FlowLoad& write = found->second.write();
    return read.units() + write.units() +
           static_cast<double>(read.throttled_requests() + write.throttled_requests());
  });

  const size_t listed = std::min(all.size(), cluster::kMostLoadsListed);
  DescribeLoadResponse response{.omitted_tables = all.size() - listed,
                                .silent_nodes = std::move(served.silent_nodes)};
  for (const Metered& metered : std::span(all).first(listed)) {
    response.tables.push_back(
        TableLoadOf(catalog, metered, served.accounts[metered.account().id()], /*in_full=*/false));
  }
  co_return response;
}

}  // namespace

absl::Status Authorize(const Caller& caller, const DescribeLoadRequest& request) {
  if (request.table_name.empty()) return caller.RequireOverSomeTables(Role::kReadOnly);
  return caller.Require(Role::kReadOnly, request.table_name);
}

Answer<DescribeLoadResponse> Run(Context context, DescribeLoadRequest request) {
  if (!request.table_name.empty()) CO_RETURN_IF_ERROR(ValidateTableName(request.table_name));
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog, co_await BestCatalog(context));
  if (request.table_name.empty()) co_return co_await LoadOfAll(context, *catalog);
  const cluster::Table* table = catalog->FindTable(request.table_name);
  if (!IsLive(table)) co_return TableNotFound(request.table_name);
  co_return co_await LoadOfOne(context, *catalog, *table);
}

}  // namespace roundel::router
