// Private to this folder.
#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_set.h>
#include <endian.h>
#include <rocksdb/memtablerep.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <compare>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <ranges>
#include <shared_mutex>
#include <vector>

#include "node/store/tree_memtable.h"

namespace roundel::store {

// Stands in the tree for one of RocksDB's entries, which begins with a sized key and tag.
struct Slot {
  // Enough for an item's table and token, or to tell apart the retry records of one item.
  static constexpr size_t kHeadBytes = 31;

  static Slot Of(const char* entry) {
    const rocksdb::Slice tagged = rocksdb::GetLengthPrefixedSlice(entry);
    const size_t length = tagged.size() - sizeof tag;
    Slot slot{.entry = entry};
    std::memcpy(slot.head.data(), tagged.data(), std::min(length, kHeadBytes));
    for (uint64_t& word : slot.head) word = be64toh(word);
    slot.head.back() |= std::min(length, kHeadBytes + 1);
    std::memcpy(&slot.tag, tagged.data() + length, sizeof tag);
    slot.tag = le64toh(slot.tag);
    return slot;
  }

  bool holds_whole_key() const { return static_cast<uint8_t>(head.back()) <= kHeadBytes; }

  // The key's first bytes, padded with zeros, and then how many there are.
  std::array<uint64_t, 4> head{};
  // The sequence number and the kind of change. Of two for one key, the higher comes first.
  uint64_t tag = 0;
  const char* entry = nullptr;
  // The key's first entry, if known. It tells that two long keys are equal without reading them.
  const char* original = nullptr;
};

struct SlotOrder {
  bool operator()(const Slot& a, const Slot& b) const {
    if (const auto order = a.head <=> b.head; std::is_neq(order)) return std::is_lt(order);
    const bool same_key =
        a.holds_whole_key() || (a.original != nullptr && a.original == b.original);
    return same_key ? a.tag > b.tag : (*entries)(a.entry, b.entry) < 0;
  }

  const rocksdb::MemTableRep::KeyComparator* entries;
};

inline std::string_view KeyOf(const char* entry) {
  const std::string_view tagged = rocksdb::GetLengthPrefixedSlice(entry).ToStringView();
  return tagged.substr(0, tagged.size() - sizeof Slot::tag);
}

// The newest entry for a key. With the hash at hand, a table grows without touching the entries.
struct Newest {
  static Newest Of(const char* entry) {
    return {.hash = absl::Hash<std::string_view>()(KeyOf(entry)), .entry = entry};
  }

  // A hash alone finds an entry that is probably the one.
  struct Hash {
    using is_transparent = void;
    size_t operator()(const Newest& newest) const { return newest.hash; }
    size_t operator()(size_t hash) const { return hash; }
  };
  bool operator==(size_t other_hash) const { return hash == other_hash; }
  bool operator==(const Newest& other) const {
    return hash == other.hash && KeyOf(entry) == KeyOf(other.entry);
  }

  size_t hash;
  mutable const char* entry;
  const char* original = entry;
};

// A memtable's entries, by key and in order. An entry passes through two batches, because each step
// waits for memory, and a batch waits for all of its memory at once: it is hashed with a few
// others, and sorted with many.
class MemtableIndex {
 public:
  using Slots = absl::btree_set<Slot, SlotOrder>;

  MemtableIndex(const rocksdb::MemTableRep::KeyComparator& order, Reading reading)
      : reading_(reading), slots_(SlotOrder{&order}) {}

  void Insert(const char* entry) {
    const std::lock_guard lock(keys_mu_);
    arrivals_.push_back(reading_.lookups ? Newest::Of(entry) : Newest{.entry = entry});
    const size_t hash = arrivals_.back().hash;
    TableOf(hash).prefetch(hash);
    if (arrivals_.size() == kArrivalsPerBatch) TakeArrivals();
    has_arrivals_.store(!arrivals_.empty(), std::memory_order_release);
    // A tree's nodes are about two thirds full, and a hash table about half.
    bytes_.store(++count_ * sizeof(Slot) * 3 / 2 + keys_ * 2 * sizeof(Newest),
                 std::memory_order_relaxed);
  }

  // The newest entry with the same key, or null. Only for Reading::lookups.
  const char* Find(const char* sized_key) {
    const Newest wanted = Newest::Of(sized_key);
    const std::shared_lock lock(keys_mu_);
    for (const Newest& arrival : std::views::reverse(arrivals_)) {
      if (arrival == wanted) return arrival.entry;
    }
    const Table& table = TableOf(wanted.hash);
    const auto found = table.find(wanted);
    return found == table.end() ? nullptr : found->entry;
  }

  // A lock under which slots() has all that was inserted before this call.
  std::shared_lock<std::shared_mutex> LockSorted() {
    if (has_arrivals_) {
      const std::lock_guard lock(keys_mu_);
      TakeArrivals();
      has_arrivals_ = false;
    }
    std::shared_lock reading(order_mu_);
    if (unsorted_.empty()) return reading;
    reading.unlock();
    {
      const std::lock_guard writing(order_mu_);
      Sort();
    }
    reading.lock();
    return reading;
  }
  const Slots& slots() const { return slots_; }

  // Only Insert changes it: RocksDB asserts that a full memtable keeps its size.
  size_t bytes() const { return bytes_; }

 private:
  using Table = absl::flat_hash_set<Newest, Newest::Hash, std::equal_to<>>;

  // One large table would stop writes while it grew, and take a page fault for each of its pages:
  // the allocator reuses only smaller blocks.
  static constexpr int kTableBits = 5;
  static constexpr size_t kArrivalsPerBatch = 16;
  // Sorting so many holds up a loop for a fraction of a millisecond.
  static constexpr size_t kSlotsPerBatch = 1024;

  // By bits from the middle of the hash, since a table uses those at its ends.
  Table& TableOf(size_t hash) { return newest_[(hash >> 40) % newest_.size()]; }

  // Requires keys_mu_, exclusively.
  void TakeArrivals() {
    for (const Newest& arrival : arrivals_) {
      const Table& table = TableOf(arrival.hash);
      const auto older = table.find(arrival.hash);
      if (older != table.end()) __builtin_prefetch(older->entry);
    }
    const std::lock_guard lock(order_mu_);
    for (const Newest& arrival : arrivals_) {
      Slot& slot = unsorted_.emplace_back(Slot::Of(arrival.entry));
      if (!reading_.lookups) continue;
      const auto [newest, is_new] = TableOf(arrival.hash).insert(arrival);
      keys_ += is_new ? 1 : 0;
      newest->entry = arrival.entry;
      slot.original = newest->original;
    }
    arrivals_.clear();
    if (reading_.cursors && unsorted_.size() >= kSlotsPerBatch) Sort();
  }

  // Requires order_mu_, exclusively.
  void Sort() {
    std::ranges::sort(unsorted_, slots_.key_comp());
    auto hint = slots_.end();
    for (const Slot& slot : unsorted_) hint = std::next(slots_.insert(hint, slot));
    unsorted_.clear();
  }

  const Reading reading_;
  size_t count_ = 0;
  std::atomic<size_t> bytes_ = 0;

  // There are two locks so that lookups go on while a flush sorts. This one comes first.
  std::shared_mutex keys_mu_;
  std::vector<Newest> arrivals_;               // Guarded by keys_mu_.
  std::array<Table, 1 << kTableBits> newest_;  // Guarded by keys_mu_.
  size_t keys_ = 0;                            // Guarded by keys_mu_.
  std::atomic<bool> has_arrivals_ = false;     // Written under keys_mu_.

  std::shared_mutex order_mu_;
  std::deque<Slot> unsorted_;  // Guarded by order_mu_.
  Slots slots_;                // Guarded by order_mu_. It only grows.
};

}  // namespace roundel::store
