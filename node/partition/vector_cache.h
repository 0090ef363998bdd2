#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/budget.h"
#include "cluster/table.h"
#include "node/store/store.h"
#include "node/vector/graph.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// A row of a vector index, decoded.
struct VectorEntry {
  static VectorEntry FromRow(const item::VectorSchema& schema, std::string_view row);

  vector::Point point;
  // All but the vector.
  item::Item attributes;
  uint64_t size = 0;
};

// The vectors of one index in memory, for the partitions that one loop leads, in a single graph.
//
// It reads each partition's rows in the order of their keys, and follows changes to those that it
// has read. So a partition has a *loaded* part, for which the cache can answer, and a rest, which a
// search must read from the store. If the vectors do not all fit in memory, none is loaded.
//
// One thread at a time may use it. Keys and ranges are those of the store.
class VectorCache {
 public:
  // A partition under one leadership. Under another, its rows may be any.
  struct Source {
    PartitionId partition;
    uint64_t leadership = 0;
    store::Range rows;
  };

  // What has happened since the last news.
  struct News {
    // All of them, if any has come or gone.
    std::optional<std::vector<Source>> sources;
    // The rows that have been put or deleted, unless those are too many to tell.
    std::set<std::string> changed;
    bool overflowed = false;
  };

  struct Candidate {
    const std::string& key;
    const vector::Point& point;
  };

  VectorCache(const store::Store& store, const cluster::Index& index, Budget& memory);

  void Follow(const News& news);
  // Evicts, loads or links for about `work` (work.h). Says whether more is left to do.
  bool Tend(uint64_t work);
  // A search has had this much more to do because the cache is behind. The next Tend does as much,
  // or a busy loop would be slow to catch up.
  void NoteDetour(uint64_t work) { detours_ += work; }

  // The first key from which `range`, which lies within a source, is not loaded; or else its end.
  std::string LoadedUntil(const store::Range& range) const;
  // Whether these loaded ranges, which are in order, are sure to have every entry.
  bool IsWithin(const std::vector<store::Range>& ranges) const;
  // Up to `count` of the nearest entries whose keys are `wanted`, which only loaded ones may be. If
  // there are fewer, those are all. They have the values in `condition`, unless two hashes collide.
  // The candidates last until the next call that changes the cache.
  std::vector<Candidate> Nearest(const vector::Point& query, const item::Item& condition,
                                 size_t count, absl::FunctionRef<bool(const std::string&)> wanted);

  wire::VectorCache Describe() const;

 private:
  using Slot = vector::Graph::Slot;
  using Slots = std::map<std::string, Slot, std::less<>>;
  // Hashes of the partition key and the filters that an entry has, each with its name.
  using Tags = absl::InlinedVector<uint64_t, 2>;

  struct Progress {
    Source source;
    std::string loaded_until;

    bool loaded() const { return loaded_until == source.rows.end; }
  };

  struct Label {
    // Null if the slot has no entry.
    const std::string* key = nullptr;
    Tags tags;
  };

  void SetSources(const std::vector<Source>& sources);
  // Null if no source has the key.
  const Progress* ProgressOf(std::string_view key) const;
  Tags TagsOf(const item::Item& attributes) const;

  // Each of these takes from `work` what it uses.
  void EvictStrays(int64_t& work);
  void Load(Progress& progress, int64_t& work);

  void Set(std::string_view key, std::string_view row);
  Slots::iterator Erase(Slots::iterator entry);
  void Tag(Slot slot, Tags tags);

  uint64_t bytes_per_entry() const;
  bool WouldFit() const;
  // Says whether the budget has room for what the cache holds. If not, it is emptied.
  bool Account();

  const store::Store& store_;
  const TableId id_;
  const item::IndexSchema schema_;
  Budget& budget_;
  Budget::Share memory_;

  // By the end of their rows.
  std::map<std::string, Progress, std::less<>> sources_;
  // Whether there may be entries that no source has.
  bool has_strays_ = false;
  // It loads nothing until all would fit. Once it has outgrown the budget, it wants room to spare.
  bool waits_for_memory_ = true;
  // Of the entries that it had when it last did.
  std::optional<uint64_t> mean_key_bytes_;

  vector::Graph graph_;
  Slots slots_;
  std::vector<Label> labels_;
  absl::flat_hash_map<uint64_t, absl::btree_set<Slot>> tagged_;
  uint64_t key_bytes_ = 0;
  uint64_t detours_ = 0;
};

}  // namespace roundel::node
