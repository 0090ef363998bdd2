#include "node/store/tree_memtable.h"

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_set.h>
#include <endian.h>
#include <rocksdb/memtablerep.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <forward_list>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <vector>

#include "base/bytes.h"
#include "base/check.h"

namespace roundel::store {
namespace {

using rocksdb::MemTableRep;

// Stands in the tree for one of RocksDB's entries, which begins with a sized key and tag.
struct Slot {
  // Enough for an item's table and token, or a retry record's generation and most of its token.
  static constexpr size_t kHeadBytes = 23;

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
  std::array<uint64_t, 3> head{};
  // The sequence number and the kind of change. Of two for one key, the higher comes first.
  uint64_t tag = 0;
  const char* entry = nullptr;
};

struct SlotOrder {
  bool operator()(const Slot& a, const Slot& b) const {
    if (const auto order = a.head <=> b.head; order != 0) return order < 0;
    return a.holds_whole_key() ? a.tag > b.tag : (*entries)(a.entry, b.entry) < 0;
  }

  const MemTableRep::KeyComparator* entries;
};

std::string_view KeyOf(const char* entry) {
  const std::string_view tagged = rocksdb::GetLengthPrefixedSlice(entry).ToStringView();
  return tagged.substr(0, tagged.size() - sizeof Slot::tag);
}

// The newest entry for a key. With the hash at hand, a table grows without touching the entries.
struct Newest {
  static Newest Of(const char* entry) {
    return {.hash = absl::Hash<std::string_view>()(KeyOf(entry)), .entry = entry};
  }

  struct Hash {
    size_t operator()(const Newest& newest) const { return newest.hash; }
  };
  bool operator==(const Newest& other) const {
    return hash == other.hash && KeyOf(entry) == KeyOf(other.entry);
  }

  size_t hash;
  mutable const char* entry;
};

struct SlotTree {
  using Slots = absl::btree_set<Slot, SlotOrder>;

  // Sorting so many holds up a loop for a fraction of a millisecond.
  static constexpr size_t kMaxUnsorted = 1024;

  // Requires mu, exclusively.
  void Sort() {
    std::ranges::sort(unsorted, slots.key_comp());
    auto hint = slots.end();
    for (const Slot& slot : unsorted) hint = std::next(slots.insert(hint, slot));
    unsorted.clear();
  }

  // A lock under which `slots` has all that was inserted before this call.
  std::shared_lock<std::shared_mutex> LockSorted() {
    std::shared_lock reading(mu);
    if (unsorted.empty()) return reading;
    reading.unlock();
    {
      const std::lock_guard writing(mu);
      Sort();
    }
    reading.lock();
    return reading;
  }

  std::shared_mutex mu;  // Guards the rest.
  Slots slots;           // It only grows.
  std::vector<Slot> unsorted;
  absl::flat_hash_set<Newest, Newest::Hash> newest;
};

class TreeIterator : public MemTableRep::Iterator {
 public:
  explicit TreeIterator(SlotTree& tree) : tree_(tree) {}

  bool Valid() const override { return entry_ != nullptr; }
  const char* key() const override { return entry_; }

  void Next() override {
    Move([&] { return std::next(Here()); });
  }
  void Prev() override {
    Move([&] { return Before(Here()); });
  }
  void SeekToFirst() override {
    Move([&] { return tree_.slots.begin(); });
  }
  void SeekToLast() override {
    Move([&] { return Before(tree_.slots.end()); });
  }
  void Seek(const rocksdb::Slice& key, const char* sized_key) override {
    Move([&] { return tree_.slots.lower_bound(Target(key, sized_key)); });
  }
  void SeekForPrev(const rocksdb::Slice& key, const char* sized_key) override {
    Move([&] { return Before(tree_.slots.upper_bound(Target(key, sized_key))); });
  }

 protected:
  SlotTree& tree() const { return tree_; }
  void JumpTo(const char* entry) { entry_ = entry; }

 private:
  using Place = SlotTree::Slots::const_iterator;

  void Move(auto destination) {
    const std::shared_lock lock = tree_.LockSorted();
    place_ = destination();
    size_ = tree_.slots.size();
    entry_ = place_ == tree_.slots.end() ? nullptr : place_->entry;
  }

  // An insert moves slots, though never entries.
  Place Here() const {
    return size_ == tree_.slots.size() ? place_ : tree_.slots.find(Slot::Of(entry_));
  }
  Place Before(Place place) const {
    return place == tree_.slots.begin() ? tree_.slots.end() : std::prev(place);
  }
  Slot Target(const rocksdb::Slice& key, const char* sized_key) {
    if (sized_key != nullptr) return Slot::Of(sized_key);
    sized_key_.clear();
    AppendSized(sized_key_, key.ToStringView());
    return Slot::Of(sized_key_.data());
  }

  SlotTree& tree_;
  const char* entry_ = nullptr;
  Place place_;
  size_t size_ = 0;  // Of the tree, when `place_` was found.
  std::string sized_key_;
};

// For MemTableRep::Get, which seeks once and cares only for the entries of the key that it seeks.
class LookupIterator final : public TreeIterator {
 public:
  using TreeIterator::TreeIterator;

  void Seek(const rocksdb::Slice& key, const char* sized_key) override {
    const Newest wanted = Newest::Of(sized_key);
    std::shared_lock lock(tree().mu);
    const auto found = tree().newest.find(wanted);
    const char* entry = found == tree().newest.end() ? nullptr : found->entry;
    lock.unlock();
    if (entry == nullptr || Slot::Of(entry).tag <= Slot::Of(sized_key).tag) {
      JumpTo(entry);
    } else {
      TreeIterator::Seek(key, sized_key);  // It reads as of an earlier moment.
    }
  }
};

// RocksDB destroys an iterator without freeing it if it offered an arena for it, but does not
// publish how to allocate there. So such iterators borrow their memory from here.
class IteratorPool {
 public:
  MemTableRep::Iterator* Make(SlotTree& tree) {
    const std::lock_guard lock(mu_);
    if (free_.empty()) free_.push_back(&places_.emplace_front());
    void* place = free_.back();
    free_.pop_back();
    return new (place) Borrower(tree, *this);
  }

 private:
  // Bases are destroyed last to first, so the memory is returned once the iterator is gone.
  struct Loan {
    ~Loan() {
      const std::lock_guard lock(pool.mu_);
      pool.free_.push_back(place);
    }
    IteratorPool& pool;
    void* place;
  };
  struct Borrower final : Loan, TreeIterator {
    Borrower(SlotTree& tree, IteratorPool& pool) : Loan{pool, this}, TreeIterator(tree) {}
  };
  struct alignas(Borrower) Place : std::array<std::byte, sizeof(Borrower)> {};

  std::mutex mu_;
  std::forward_list<Place> places_;  // Guarded by mu_.
  std::vector<void*> free_;          // Guarded by mu_.
};

class TreeMemtable final : public MemTableRep {
 public:
  TreeMemtable(const KeyComparator& order, rocksdb::Allocator* entries, Lookups lookups)
      : MemTableRep(entries),
        hashed_(lookups == Lookups::kMany),
        tree_{.slots = SlotTree::Slots(SlotOrder{&order})} {}

  void Insert(rocksdb::KeyHandle handle) override {
    const auto* entry = static_cast<const char*>(handle);
    const std::lock_guard lock(tree_.mu);
    if (hashed_) tree_.newest.insert(Newest::Of(entry)).first->entry = entry;
    tree_.unsorted.push_back(Slot::Of(entry));
    if (tree_.unsorted.size() == SlotTree::kMaxUnsorted) tree_.Sort();
    // A tree's nodes are about two thirds full.
    const size_t slots = (tree_.slots.size() + tree_.unsorted.size()) * 3 / 2;
    bytes_.store(slots * sizeof(Slot) + tree_.newest.capacity() * (sizeof(Newest) + 1),
                 std::memory_order_relaxed);
  }

  bool Contains(const char* entry) const override {
    const std::shared_lock lock = tree_.LockSorted();
    return tree_.slots.contains(Slot::Of(entry));
  }

  // Beyond the entries.
  size_t ApproximateMemoryUsage() override { return bytes_; }

  Iterator* GetIterator(rocksdb::Arena* arena) override {
    return arena != nullptr ? pool_.Make(tree_) : new TreeIterator(tree_);
  }

  // Without prefixes, updates in place or merges, only MemTableRep::Get asks for this. It uses one
  // at a time, and never destroys it.
  Iterator* GetDynamicPrefixIterator(rocksdb::Arena* /*arena*/) override {
    thread_local std::optional<LookupIterator> lookup;
    thread_local std::optional<TreeIterator> search;
    return hashed_ ? &lookup.emplace(tree_) : &search.emplace(tree_);
  }

 private:
  const bool hashed_;
  mutable SlotTree tree_;
  std::atomic<size_t> bytes_ = 0;
  IteratorPool pool_;
};

class TreeMemtableFactory final : public rocksdb::MemTableRepFactory {
 public:
  explicit TreeMemtableFactory(Lookups lookups) : lookups_(lookups) {}

  const char* Name() const override { return "TreeMemtables"; }

  using MemTableRepFactory::CreateMemTableRep;
  MemTableRep* CreateMemTableRep(const MemTableRep::KeyComparator& order,
                                 rocksdb::Allocator* entries,
                                 const rocksdb::SliceTransform* prefixes,
                                 rocksdb::Logger* /*log*/) override {
    CHECK(prefixes == nullptr, "a tree memtable takes no prefix extractor");
    return new TreeMemtable(order, entries, lookups_);
  }

 private:
  Lookups lookups_;
};

}  // namespace

std::shared_ptr<rocksdb::MemTableRepFactory> TreeMemtables(Lookups lookups) {
  return std::make_shared<TreeMemtableFactory>(lookups);
}

}  // namespace roundel::store
