// DescribeTable's parts, for those who have no use for the whole.
#pragma once

#include <string>

#include "cluster/catalog.h"
#include "router/ops/operations.h"

namespace roundel::router {

// A description without usage.
struct InspectTableRequest {
  using Response = TableDescription;

  std::string table_name;
  // Ask the partitions for sizes and progress.
  bool measure = false;
};

Answer<TableDescription> Run(Context context, InspectTableRequest request);

// A confirmed catalog, which has the table, though perhaps as being deleted.
Answer<cluster::CatalogPtr> CatalogWithTable(Context context, std::string name);

// The figures are advisory, so a partition that is slow to answer counts as empty.
Task<TableDescription> MeasureTable(Context context, const cluster::Catalog& catalog,
                                    const cluster::Table& table);

}  // namespace roundel::router
