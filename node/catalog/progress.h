#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "cluster/catalog.h"
#include "node/catalog/recovery_change.h"
#include "node/replica/leadership.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// How far the partitions have got with the changes that each must carry out: deleting, backing up,
// restoring or rewinding a table, and adding or removing an index, a stream or a history. It is
// soft state, which the nodes' reports rebuild.
class Progress {
 public:
  void Note(const cluster::Catalog& catalog, const wire::NodeReport& report);
  // Commits the end of every change that all partitions have done.
  void FinishChanges(const cluster::Catalog& catalog, WallTime now, HistoryTime history_time,
                     Leadership& leadership);

 private:
  // What a partition's leaders have reported while it had the same tokens.
  struct Part {
    uint64_t fence = 0;
    std::set<TableId> backfilled;
    // These three are as in NodeDescription.Replica.
    std::map<TableId, wire::Measures::Part> copied;
    std::map<TableId, uint64_t> settled;
    cluster::Stamp clock = 0;
  };
  using Parts = std::vector<const Part*>;

  // Nothing until every partition has reported its part.
  static std::optional<wire::Measures::Part> TotalCopied(const Parts& parts, TableId id);
  static void AdvanceRewinds(const Parts& parts, const cluster::Catalog& catalog,
                             cluster::Stamp now, Leadership& leadership);

  // By a partition's id and its last token. A parent that has split no longer speaks for its child.
  std::map<std::pair<PartitionId, Token>, Part> parts_;
};

}  // namespace roundel::node
