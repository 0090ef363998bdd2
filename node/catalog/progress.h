#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "cluster/catalog.h"
#include "node/replica/leadership.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// How far the partitions have got with the changes that each must carry out: deleting, backing up
// or restoring a table, and adding or removing an index or a stream. It is soft state, which the
// nodes' reports rebuild.
class Progress {
 public:
  void Note(const cluster::Catalog& catalog, const wire::NodeReport& report);
  // Commits the end of every change that all partitions have done.
  void FinishChanges(const cluster::Catalog& catalog, WallTime now, Leadership& leadership);

 private:
  void FinishIfCopied(const cluster::Catalog& catalog, const cluster::Table& table,
                      Leadership& leadership);

  std::map<PartitionId, uint64_t> fences_;
  // By index.
  std::map<TableId, std::set<PartitionId>> backfilled_;
  // By backup or restored table.
  std::map<TableId, std::map<PartitionId, wire::Measures::Part>> copied_;
};

}  // namespace roundel::node
