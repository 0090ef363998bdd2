#include "router/ops/tables/inspect_table.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "base/status.h"
#include "router/errors.h"
#include "router/ops/tables/table_entry.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

constexpr Duration kMeasurePatience = 1s;
constexpr int kMeasuresAtOnce = 64;

// Adds up what the partitions hold of a table and of its indexes.
class Census {
 public:
  struct Sum {
    Size size;
    double backfilled = 0;
  };

  Census(Context context, const wire::Cluster& cluster, TableId table)
      : context_(std::move(context)), cluster_(cluster), table_(table) {}

  Task<> Take() {
    std::vector<Task<>> askers;
    for (int i = 0; i < std::min(kMeasuresAtOnce, cluster_.ring_size()); ++i) {
      askers.push_back(AskInTurn());
      askers.back().Start();
    }
    for (Task<>& asker : askers) co_await asker;
  }

  Sum SumOf(TableId id) { return sums_[id]; }

 private:
  Task<> AskInTurn() {
    while (next_ < cluster_.ring_size() && context_.loop.Now() < context_.deadline) {
      const Token token{cluster_.ring(next_++).first_token()};
      wire::Request ask;
      ask.set_eventual(true);
      ask.mutable_measure()->set_table(table_.value);
      const Instant deadline = std::min(context_.deadline, context_.loop.Now() + kMeasurePatience);
      const auto reply = co_await context_.proxy.Call(token, std::move(ask), deadline);
      if (reply.ok()) Add(reply->measures());
    }
  }

  void Add(const wire::Measures& measures) {
    for (const wire::Measures::Part& part : measures.parts()) {
      Sum& sum = sums_[TableId{part.id()}];
      sum.size.item_count += part.count();
      sum.size.bytes += part.bytes();
      sum.backfilled += part.backfilled();
    }
  }

  Context context_;
  const wire::Cluster& cluster_;
  TableId table_;
  int next_ = 0;
  std::map<TableId, Sum> sums_;
};

TableDescription Unmeasured(const Context& context, const cluster::Catalog& catalog,
                            const cluster::Table& table) {
  return DescriptionOf(table, ClusterId{catalog.cluster().id()}, context.loop.WallClock());
}

}  // namespace

Answer<TableDescription> Run(Context context, InspectTableRequest request) {
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await CatalogWithTable(context, request.table_name));
  const cluster::Table& table = *catalog->FindTable(request.table_name);
  if (!request.measure) co_return Unmeasured(context, *catalog, table);
  co_return co_await MeasureTable(context, *catalog, table);
}

Answer<cluster::CatalogPtr> CatalogWithTable(Context context, std::string name) {
  CO_RETURN_IF_ERROR(ValidateTableName(name));
  auto catalog = co_await context.proxy.ConfirmedCatalog(context.deadline);
  if (catalog.ok() && (*catalog)->FindTable(name) == nullptr) co_return TableNotFound(name);
  co_return std::move(catalog);
}

Task<TableDescription> MeasureTable(Context context, const cluster::Catalog& catalog,
                                    const cluster::Table& table) {
  TableDescription description = Unmeasured(context, catalog, table);
  if (description.deleting) co_return std::move(description);

  Census census(context, catalog.cluster(), table.id());
  co_await census.Take();
  description.size = census.SumOf(table.id()).size;
  for (size_t i = 0; i < table.indexes.size(); ++i) {
    const Census::Sum sum = census.SumOf(table.indexes[i].id());
    description.indexes[i].size = sum.size;
    if (table.indexes[i].creating()) {
      description.indexes[i].backfilled = sum.backfilled / catalog.cluster().ring_size();
    }
  }
  co_return std::move(description);
}

}  // namespace roundel::router
