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
  // What a partition's leaders have reported while it had the same tokens.
  struct Part {
    uint64_t fence = 0;
    std::set<TableId> backfilled;
    // By backup or restored table.
    std::map<TableId, wire::Measures::Part> copied;
  };

  static void FinishIfCopied(const std::vector<const Part*>& parts, const cluster::Table& table,
                             Leadership& leadership);

  // By a partition's id and its last token. A parent that has split no longer speaks for its child.
  std::map<std::pair<PartitionId, Token>, Part> parts_;
};

}  // namespace roundel::node
