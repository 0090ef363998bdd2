// A node's disk, as its logic sees it. RocksDB implements it, and so does the simulator.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/loop.h"
#include "node/store/batch.h"

namespace roundel::store {

// A key's first byte. A range, whether read or deleted, lies within one keyspace: its beginning's.
enum class Keyspace : char {
  kItem = 'i',       // Users' items.
  kLog = 'l',        // Raft's entries: written once, rarely read, and soon deleted.
  kNode = 'n',       // Who this node is.
  kPartition = 'p',  // What a partition replicates besides items.
  kReplica = 'r',    // A replica's vote and positions.
  kStaging = 's',    // A snapshot on its way in.
};

// From `begin` up to but not including `end`. It is empty unless `begin` is less than `end`.
struct Range {
  std::string begin;
  std::string end;
};

// The newest format of a node's data that this release reads. It reads every earlier one too.
inline constexpr uint32_t kNewestFormat = 2;

enum class Direction { kForward, kBackward };

// A range as far as either limit.
struct FirstRows {
  Range range;
  Direction direction = Direction::kForward;
  uint64_t most_rows = 0;
  uint64_t most_bytes = 0;
};

// Rows that are about to be read: the one with a key, or the first of a range.
using Read = std::variant<std::string, FirstRows>;

// Walks a range as it was when the cursor was made. key() and value() last until Next().
class Cursor {
 public:
  virtual ~Cursor() = default;

  virtual bool valid() const = 0;
  virtual std::string_view key() const = 0;
  virtual std::string_view value() const = 0;
  virtual void Next() = 0;
};

class Reader {
 public:
  virtual ~Reader() = default;

  virtual std::optional<std::string> Get(std::string_view key) const = 0;
  virtual std::unique_ptr<Cursor> Scan(Range range, Direction direction) const = 0;
};

struct EncryptionState {
  // The fingerprints of the keys that open the store, newest first. None if it is not encrypted.
  std::vector<std::string> keys;
  // What it wrote before it had a key, and has yet to rewrite.
  uint64_t unencrypted_bytes = 0;
};

// An ordered map with one order of writes. After a crash it holds a prefix of those writes, which
// includes all that were synced. Any thread may call any method.
//
// No method reports an error. A failed read, write or sync ends the process, because the node can
// no longer know what it has promised; the other replicas carry on.
class Store : public Reader {
 public:
  // Readable at once. It does not wait for the disk, nor for a sync that is under way.
  virtual void Write(const Batch& batch) = 0;
  // Posts `done` to `loop` once every earlier write is on disk. Callers share syncs, and are
  // answered in order.
  virtual void Sync(Loop& loop, Loop::Work done) = 0;
  // A view of this moment, which must not outlive the store. It is for reading much, once.
  virtual std::unique_ptr<Reader> Pin() const = 0;

  // Whether reads have lately waited so long for the disk that it pays to prefetch. Cheap.
  virtual bool ReadsAreSlow(Instant /*now*/) const { return false; }
  // Whether the read would need no file, for now.
  virtual bool IsCached(const Read& /*read*/) const { return true; }
  // Fills the cache for the read without waiting, and then posts `done` to `loop`.
  virtual void Prefetch(const Read& /*read*/, Loop& loop, Loop::Work done) {
    loop.Post(std::move(done));
  }

  // Rises with every write. After a crash it is at least what it was when the last sync began.
  virtual uint64_t sequence() const = 0;

  // A new store has format 1. A release refuses a format that is newer than it reads.
  virtual uint32_t format() const = 0;
  // Waits until that is on disk. It never lowers the format, and takes kNewestFormat at most.
  virtual void RaiseFormat(uint32_t format) = 0;

  // Whether writes are outrunning the disk, so that more would soon block. Cheap.
  virtual bool congested() const = 0;
  // Whether it is writing out a full buffer. To fill another meanwhile would congest it.
  virtual bool flushing() const { return false; }
  // Whether so little space is left that the data should not grow. It asks the file system.
  virtual bool nearly_full() const = 0;
  // Cheap.
  virtual EncryptionState encryption() const { return {}; }
  // Until the next call, its cache is smaller by this much, which is at most a quarter of the
  // node's memory.
  virtual void LendCache(uint64_t /*bytes*/) {}
  // Gauges for monitoring, by names such as "sst_bytes".
  virtual std::map<std::string, uint64_t> Statistics() const = 0;
};

}  // namespace roundel::store
