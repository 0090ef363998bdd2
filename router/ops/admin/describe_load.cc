// DescribeLoad. proto/roundel/v1/load.proto explains each figure.
#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <utility>

#include "base/status.h"
#include "cluster/load.h"
#include "cluster/reserve.h"
#include "item/ordered.h"
#include "item/utf8.h"
#include "router/errors.h"
#include "router/item_message.h"
#include "router/ops/admin/explain_load.h"
#include "router/ops/call_partition.h"
#include "router/ops/operations.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

// The figures are advisory, so whoever is slow to answer is left out.
constexpr Duration kLoadPatience = 1s;
constexpr size_t kMostAccessKeysListed = 100;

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
  sum.mutable_access_keys()->MergeFrom(part.access_keys());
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

// Of a flow or a key. A throttled request counts as one unit.
double DemandOf(const auto& load) {
  return load.units() + static_cast<double>(load.throttled_requests());
}

double ShareOf(double part, double whole) {
  return whole > 0 ? std::clamp(part / whole, 0.0, 1.0) : 0;
}

// The encoding of a string or a binary that was cut short is given an end, and read again.
std::optional<item::Value> ReadCutValue(std::string_view cut, item::Type type) {
  if (type == item::Type::kNumber) return std::nullopt;
  std::string mended(cut);
  if (type == item::Type::kString) {
    // The last character may be incomplete, so it goes. An escaped zero ends in 0xff.
    while (!mended.empty() && item::ContinuesCharacter(mended.back())) mended.pop_back();
    if (!mended.empty()) mended.pop_back();
  }
  if (mended.ends_with('\0')) mended.pop_back();
  item::AppendOrdered(mended, std::string());
  ByteReader reader(mended);
  return item::ReadOrdered(reader, type);
}

// Reads the partition key that an encoded key begins with. `start` may end anywhere.
void DecodeKeyStart(std::span<const item::KeyAttribute> partition_key, std::string_view start,
                    v1::HotKey& key) {
  item::Item attributes;
  ByteReader reader(start);
  reader.Fixed64();  // The token.
  for (const item::KeyAttribute& attribute : partition_key) {
    const std::string_view rest = reader.rest();
    std::optional<item::Value> value = item::ReadOrdered(reader, attribute.type);
    key.set_truncated(!reader.ok());
    if (key.truncated()) value = ReadCutValue(rest, attribute.type);
    if (value) attributes.Put(attribute.name, *std::move(value));
    if (key.truncated()) break;
  }
  key.clear_key();
  Fill(std::move(attributes), *key.mutable_key());
}

// A key is on several nodes' lists if its leader has changed, or followers have served it.
void AddHotKeys(const cluster::Catalog& catalog, const wire::FlowLoad& served,
                std::span<const item::KeyAttribute> partition_key, size_t most,
                v1::FlowLoad& flow) {
  std::map<Token, v1::HotKey> by_token;
  for (const wire::FlowLoad::Key& counted : served.keys()) {
    const Token token = item::TokenOf(counted.start());
    v1::HotKey& key = by_token[token];
    DecodeKeyStart(partition_key, counted.start(), key);
    key.set_partition(static_cast<uint32_t>(catalog.PartitionOf(token).id()));
    key.set_units(key.units() + counted.units());
    key.set_throttled_requests(key.throttled_requests() + counted.throttled_requests());
  }
  std::multimap<double, v1::HotKey*, std::greater<>> by_share;
  for (auto& [token, key] : by_token) {
    key.set_share(ShareOf(DemandOf(key), DemandOf(served)));
    by_share.emplace(key.share(), &key);
  }
  for (const auto& [share, key] : by_share) {
    if (std::cmp_less(flow.hot_keys_size(), most)) *flow.add_hot_keys() = std::move(*key);
  }
}

void DescribeFlow(const wire::FlowLoad& served, uint64_t limit, bool in_full, v1::FlowLoad& flow) {
  flow.set_limit(limit);
  flow.set_units_per_second(served.units_per_second());
  flow.set_throttled_per_second(served.throttled_per_second());
  flow.set_units(served.units());
  flow.set_throttled_requests(served.throttled_requests());
  flow.set_rounding_share(ShareOf(served.units() - served.exact_units(), served.units()));
  flow.set_scan_share(ShareOf(served.scan_units(), served.units()));
  AddHistory(served.units_history(), *flow.mutable_units_history());
  AddHistory(served.throttled_history(), *flow.mutable_throttled_history());
  for (auto* history : {flow.mutable_units_history(), flow.mutable_throttled_history()}) {
    while (in_full && std::cmp_less(history->size(), cluster::kLoadHistorySteps)) history->Add(0);
  }
}

v1::TableLoad TableLoadOf(const cluster::Catalog& catalog, Metered metered,
                          const wire::NodeLoad::Account& served, bool in_full) {
  const wire::Throughput& throughput = metered.account().throughput();
  v1::TableLoad load;
  load.set_table_name(metered.table->entry.name());
  load.set_provisioned(throughput.provisioned());
  DescribeFlow(served.read(), throughput.read_units(), in_full, *load.mutable_read());
  DescribeFlow(served.write(), throughput.write_units(), in_full, *load.mutable_write());

  const std::span<const item::KeyAttribute> written_by(&metered.table->schema.partition, 1);
  std::span<const item::KeyAttribute> read_by = written_by;
  if (metered.index != nullptr) {
    load.set_index_name(metered.index->entry.name());
    read_by = metered.index->schema.partition;
  }
  const size_t most = in_full ? cluster::kMostHotKeys : 1;
  AddHotKeys(catalog, served.read(), read_by, most, *load.mutable_read());
  AddHotKeys(catalog, served.write(), written_by, most, *load.mutable_write());
  ExplainLoad(catalog.settings(), metered.table->entry, load);
  return load;
}

// Whether the caller is told of all tables, under whatever name one may be made.
bool SeesEveryTable(const Context& context, const cluster::Catalog& catalog) {
  const Principal* principal = context.caller.principal();
  if (principal != nullptr && principal->root) return true;
  Permission permission = PermissionFor<v1::DescribeLoadRequest>(context);
  return permission.Lists("") && std::ranges::all_of(catalog.tables(), [&](const auto& named) {
           return !IsLive(named.second.get()) || permission.Lists(named.first);
         });
}

// Who has asked for what of `all`.
void AddAccessKeys(const Context& context, const cluster::Catalog& catalog,
                   std::span<const Metered> all, Served& served,
                   v1::DescribeLoadResponse& response) {
  std::map<uint64_t, v1::AccessKeyLoad> by_hash;
  double demand = 0;
  for (const Metered& metered : all) {
    const wire::NodeLoad::Account& account = served.accounts[metered.account().id()];
    for (const bool writes : {false, true}) {
      const wire::FlowLoad& flow = writes ? account.write() : account.read();
      demand += DemandOf(flow);
      for (const wire::FlowLoad::Key& counted : flow.access_keys()) {
        v1::AccessKeyLoad& load = by_hash[item::TokenOf(counted.start()).value];
        load.set_read_units(load.read_units() + (writes ? 0 : counted.units()));
        load.set_write_units(load.write_units() + (writes ? counted.units() : 0));
        load.set_throttled_requests(load.throttled_requests() + counted.throttled_requests());
        // It is divided below.
        load.set_share(load.share() + DemandOf(counted));
      }
    }
  }

  // One tenant is not to learn who the others are, nor how busy.
  const bool sees_all = !by_hash.empty() && SeesEveryTable(context, catalog);
  std::vector<v1::AccessKeyLoad> loads;
  for (const wire::AccessKey& key : catalog.cluster().keys()) {
    const auto found = by_hash.find(HashOfKeyId(key.id()));
    if (found == by_hash.end() || (!sees_all && key.id() != context.caller.key_id())) continue;
    v1::AccessKeyLoad& load = loads.emplace_back(found->second);
    load.set_key_id(key.id());
    load.set_name(key.name());
    load.set_share(ShareOf(load.share(), demand));
  }
  std::ranges::stable_sort(loads, std::greater(), &v1::AccessKeyLoad::share);
  loads.resize(std::min(loads.size(), kMostAccessKeysListed));
  response.mutable_access_keys()->Add(loads.begin(), loads.end());
}

v1::DescribeLoadResponse BeginResponse(const Served& served) {
  v1::DescribeLoadResponse response;
  for (const std::string& address : served.silent_nodes) response.add_silent_nodes(address);
  response.set_history_step_seconds(cluster::kLoadStep / 1s);
  return response;
}

Answer<wire::Reply> AskForReserves(Context context, const wire::Table& account) {
  wire::Request ask;
  ask.mutable_describe_usage()->set_table(account.id());
  return context.proxy.CallCatalog(std::move(ask), Shortly(context));
}

void SetReserves(const wire::TableUsage& usage, double seconds, v1::TableLoad& load) {
  const auto set = [seconds](v1::FlowLoad& flow, double units) {
    if (flow.limit() == 0) return;
    flow.mutable_reserve()->set_units(units);
    flow.mutable_reserve()->set_max_units(seconds * static_cast<double>(flow.limit()));
  };
  set(*load.mutable_read(), usage.read_reserve());
  set(*load.mutable_write(), usage.write_reserve());
}

Task<v1::DescribeLoadResponse> LoadOfOne(Context context, const cluster::Catalog& catalog,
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

  v1::DescribeLoadResponse response = BeginResponse(served);
  AddAccessKeys(context, catalog, all, served, response);
  for (size_t i = 0; i < all.size(); ++i) {
    const wire::Table& account = all[i].account();
    v1::TableLoad& load = *response.add_tables() =
        TableLoadOf(catalog, all[i], served.accounts[account.id()], /*in_full=*/true);
    if (catalog.settings().no_throttle() || !usages[i].ok() || !usages[i]->has_usage()) continue;
    SetReserves(usages[i]->usage(),
                cluster::ReserveSeconds(account.throughput(), catalog.settings()), load);
  }
  co_return response;
}

Task<v1::DescribeLoadResponse> LoadOfAll(Context context, const cluster::Catalog& catalog) {
  wire::Request ask;
  ask.mutable_describe_load();
  Served served = co_await AskNodesForLoad(context, catalog.cluster(), std::move(ask));

  std::vector<Metered> all;
  for (const auto& [name, table] : catalog.tables()) {
    if (IsLive(table.get()) &&
        PermissionFor<v1::DescribeLoadRequest>(context).Reading().Lists(name))
      AppendMetered(*table, all);
  }
  std::ranges::stable_sort(all, std::greater(), [&served](const Metered& metered) {
    const auto found = served.accounts.find(metered.account().id());
    if (found == served.accounts.end()) return 0.0;
    return DemandOf(found->second.read()) + DemandOf(found->second.write());
  });

  const size_t listed = std::min(all.size(), cluster::kMostLoadsListed);
  v1::DescribeLoadResponse response = BeginResponse(served);
  AddAccessKeys(context, catalog, all, served, response);
  response.set_omitted_tables(static_cast<uint32_t>(all.size() - listed));
  for (const Metered& metered : std::span(all).first(listed)) {
    *response.add_tables() =
        TableLoadOf(catalog, metered, served.accounts[metered.account().id()], /*in_full=*/false);
  }
  co_return response;
}

}  // namespace

// Hot keys are data, so a caller is told only of the tables that it may read.
Answer<v1::DescribeLoadResponse> Run(Context context, v1::DescribeLoadRequest request) {
  if (!request.table_name().empty()) CO_RETURN_IF_ERROR(ValidateTableName(request.table_name()));
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog, co_await BestCatalog(context));
  if (request.table_name().empty()) co_return co_await LoadOfAll(context, *catalog);
  const cluster::Table* table = catalog->FindTable(request.table_name());
  if (!IsLive(table)) co_return TableNotFound(request.table_name());
  co_return co_await LoadOfOne(context, *catalog, *table);
}

}  // namespace roundel::router
