#pragma once

#include "node/partition/writer.h"

namespace roundel::node {

// What a partition's leader does for its tables unasked: it fills new indexes, expires items and
// trims streams.
class Upkeep {
 public:
  Upkeep(Host& host, Replica& replica, Gate& gate, Outbox& outbox, Writer& writer,
         const Locks& locks, ExpirySchedule& schedule);

  void Begin();
  // Once a tick, while the replica may commit.
  void Step();

 private:
  // Whether there is room for work that can wait.
  bool has_room() const;
  void FillIndexes(const cluster::Table& table);
  void Expire(const cluster::Table& table);
  void TrimStreams();

  Host& host_;
  Replica& replica_;
  Gate& gate_;
  Outbox& outbox_;
  Writer& writer_;
  const Locks& locks_;
  ExpirySchedule& schedule_;
  // For each table, the ttl_since for which its items are known to have their expiry rows.
  std::map<TableId, uint64_t> expiry_filled_;
  Instant trimmed_at_;
};

}  // namespace roundel::node
