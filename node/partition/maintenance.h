#pragma once

#include "node/partition/history_keeper.h"

namespace roundel::node {

// What a partition's leader does for its tables unasked: it fills new indexes, backups and restored
// tables, rewinds tables, expires items, and trims streams and histories.
class Maintenance {
 public:
  Maintenance(Host& host, Replica& replica, Gate& gate, Outbox& outbox, Writer& writer,
              const Locks& locks, ExpirySchedule& schedule, HistoryKeeper& histories);

  void Begin();
  // Each once a tick, while the replica may commit. The second makes the data grow.
  void Step();
  void Fill();
  // Whether a step once a second would do.
  bool idle() const {
    return expiring_.empty() && !due_soon_ && histories_.idle() &&
           host_.catalog().changing_tables().empty();
  }

 private:
  // Whether there is room for work that can wait.
  bool has_room() const;
  void FillIndexes(const cluster::Table& table);
  void Expire();
  // Says whether the table has nothing left to do in this second.
  bool Expire(const cluster::Table& table, uint64_t now);
  void FillCopies();
  void Rewind();
  void TrimStreams();

  Host& host_;
  Replica& replica_;
  Gate& gate_;
  Outbox& outbox_;
  Writer& writer_;
  const Locks& locks_;
  ExpirySchedule& schedule_;
  HistoryKeeper& histories_;
  // For each table, the ttl_since for which its items are known to have their expiry rows.
  std::map<TableId, uint64_t> expiry_filled_;
  // The catalog's version and the second for which `expiring_` has the tables with work left.
  std::pair<uint64_t, uint64_t> expiry_round_;
  std::vector<const cluster::Table*> expiring_;
  // Whether that round found an item that expires within the next few seconds.
  bool due_soon_ = false;
  // The copies take turns to be first.
  size_t turn_ = 0;
  Instant trimmed_at_;
};

}  // namespace roundel::node
