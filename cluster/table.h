// A table of the catalog, with its keys and indexes in the forms that item/ works with.
#pragma once

#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "base/id.h"
#include "base/time.h"
#include "cluster/recovery.h"
#include "item/index.h"
#include "item/key.h"
#include "roundel/wire/catalog.pb.h"

namespace roundel::policy {
class Policy;
}  // namespace roundel::policy

namespace roundel::cluster {

// A backup's entry is named by its table, this, and a number.
inline constexpr std::string_view kBackupInfix = "/backup/";
std::string BackupName(std::string_view table, int64_t unix_millis, TableId id);

// Of one table at one time. Each can add a copy of an item to the log entry of a write.
inline constexpr size_t kMaxCaptures = 3;

inline bool IsLocal(const wire::Index& index) { return !index.global() && !index.has_vector(); }

// DynamoDB builds a vector index in two phases, which programs wait for and test. So one that is
// added through its API spends at least a few seconds in each, however soon it is filled.
bool IsAllocating(const wire::Index& index, WallTime now);
bool IsHeldInPhases(const wire::Index& index, WallTime now);

// Checks what concerns a table's vector indexes together, and their billing mode.
absl::Status ValidateVectorIndexes(const wire::Table& table);

struct Index {
  wire::Index entry;
  item::IndexSchema schema;
  // What a global index is metered as: a table with its id and rates, named TABLE/INDEX.
  wire::Table account;

  TableId id() const { return {entry.id()}; }
  bool deleting() const { return entry.state() == wire::Index::DELETING; }
  bool creating() const { return entry.state() == wire::Index::CREATING; }
};

struct Table {
  explicit Table(wire::Table table);

  TableId id() const { return {entry.id()}; }
  // These give null for what does not exist.
  const Index* FindIndex(TableId index) const;
  const Index* FindIndex(std::string_view name) const;
  const wire::Stream* FindStream(TableId stream) const;
  // The resource policy of the table or of one of its streams.
  const policy::Policy* FindPolicy(TableId resource) const;
  // Whether a partition with that fence adds no more records to the stream.
  bool HasEnded(const wire::Stream& stream, uint64_t fence) const {
    if (stream.until() != 0) return stream.until() <= fence;
    return entry.deleting() && entry.version() <= fence;
  }
  // The stream that writes go to.
  const wire::Stream* open_stream() const;

  bool has_local_index() const;
  bool expires() const { return !entry.ttl_attribute().empty(); }
  // Whether a write must look inside its item, to keep indexes or expiry rows.
  bool derives_rows() const { return !indexes.empty() || expires(); }
  // Whether it only keeps the streams of a deleted table.
  bool is_tombstone() const { return !entry.former_name().empty(); }
  // Whether it is no table to users: a tombstone or a backup.
  bool hidden() const { return is_tombstone() || entry.has_backup(); }
  bool restoring() const { return entry.restore().in_progress(); }
  bool has_recovery() const { return HasRecovery(entry); }
  // The id under which its undo rows are stored.
  TableId history() const { return {entry.recovery().id()}; }
  // Whether a rewind holds off writes to this key.
  bool Rewinds(std::string_view key) const {
    return entry.has_rewind() && key.starts_with(entry.rewind().key_prefix());
  }
  // Whether every partition has something to do for it: to fence, to drop rows, or to fill them.
  bool changing() const;

  wire::Table entry;
  item::KeySchema schema;
  std::vector<Index> indexes;
  std::map<TableId, std::shared_ptr<const policy::Policy>> policies;
};

using TablePtr = std::shared_ptr<const Table>;

bool IsChanging(const wire::Stream& stream);
// Whether a client is writing its items, and it serves nobody else.
inline bool IsBeingLoaded(const wire::Table& entry) { return !entry.restore().loader().empty(); }
// Whether it is a backup that is being taken, or a table that its partitions are restoring.
bool IsBeingFilled(const wire::Table& entry);

}  // namespace roundel::cluster
