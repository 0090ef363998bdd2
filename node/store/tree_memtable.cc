#include "node/store/tree_memtable.h"

#include <rocksdb/memtablerep.h>

#include <memory>
#include <optional>
#include <shared_mutex>

#include "base/bytes.h"
#include "base/check.h"
#include "node/store/memtable_index.h"

namespace roundel::store {
namespace {

using rocksdb::MemTableRep;

class TreeIterator : public MemTableRep::Iterator {
 public:
  explicit TreeIterator(MemtableIndex& index) : index_(index) {}

  bool Valid() const override { return entry_ != nullptr; }
  const char* key() const override { return entry_; }

  void Next() override {
    Move([&] { return WithSuccessorFetched(std::next(Here())); });
  }
  void Prev() override {
    Move([&] { return Before(Here()); });
  }
  void SeekToFirst() override {
    Move([&] { return index_.slots().begin(); });
  }
  void SeekToLast() override {
    Move([&] { return Before(index_.slots().end()); });
  }
  void Seek(const rocksdb::Slice& key, const char* sized_key) override {
    Move([&] { return index_.slots().lower_bound(Target(key, sized_key)); });
  }
  void SeekForPrev(const rocksdb::Slice& key, const char* sized_key) override {
    Move([&] { return Before(index_.slots().upper_bound(Target(key, sized_key))); });
  }

 protected:
  MemtableIndex& index() const { return index_; }
  void JumpTo(const char* entry) { entry_ = entry; }

 private:
  using Place = MemtableIndex::Slots::const_iterator;

  void Move(auto destination) {
    const std::shared_lock lock = index_.LockSorted();
    place_ = destination();
    size_ = index_.slots().size();
    entry_ = place_ == index_.slots().end() ? nullptr : place_->entry;
  }

  // An insert moves slots, though never entries.
  Place Here() const {
    return size_ == index_.slots().size() ? place_ : index_.slots().find(Slot::Of(entry_));
  }
  // Neighbours in the tree lie far apart in memory.
  Place WithSuccessorFetched(Place place) const {
    const auto end = index_.slots().end();
    if (place != end && std::next(place) != end) __builtin_prefetch(std::next(place)->entry);
    return place;
  }
  Place Before(Place place) const {
    return place == index_.slots().begin() ? index_.slots().end() : std::prev(place);
  }
  Slot Target(const rocksdb::Slice& key, const char* sized_key) {
    if (sized_key != nullptr) return Slot::Of(sized_key);
    sized_key_.clear();
    AppendSized(sized_key_, key.ToStringView());
    return Slot::Of(sized_key_.data());
  }

  MemtableIndex& index_;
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
    const char* entry = index().Find(sized_key);
    if (entry == nullptr || Slot::Of(entry).tag <= Slot::Of(sized_key).tag) {
      JumpTo(entry);
    } else {
      TreeIterator::Seek(key, sized_key);  // It reads as of an earlier moment.
    }
  }
};

// RocksDB destroys an iterator without freeing it if it offered an arena for it, but does not
// publish how to allocate there. So such an iterator frees itself. It cannot do so at once, because
// a destructor may write to its object up to its very end. It leaves that to the next one that the
// same thread destroys, or to the thread's end.
class SelfFreeingIterator final : public TreeIterator {
 public:
  using TreeIterator::TreeIterator;

  ~SelfFreeingIterator() override {
    thread_local std::unique_ptr<void, Free> last_destroyed;
    last_destroyed.reset(this);
  }

 private:
  struct Free {
    void operator()(void* memory) const { ::operator delete(memory); }
  };
};

class TreeMemtable final : public MemTableRep {
 public:
  TreeMemtable(const KeyComparator& order, rocksdb::Allocator* entries, Reading reading)
      : MemTableRep(entries), hashed_(reading.lookups), index_(order, reading) {}

  void Insert(rocksdb::KeyHandle handle) override {
    index_.Insert(static_cast<const char*>(handle));
  }

  bool Contains(const char* entry) const override {
    const std::shared_lock lock = index_.LockSorted();
    return index_.slots().contains(Slot::Of(entry));
  }

  // Beyond the entries.
  size_t ApproximateMemoryUsage() override { return index_.bytes(); }

  Iterator* GetIterator(rocksdb::Arena* arena) override {
    return arena != nullptr ? new SelfFreeingIterator(index_) : new TreeIterator(index_);
  }

  // Without prefixes, updates in place or merges, only MemTableRep::Get asks for this. It uses one
  // at a time, and never destroys it.
  Iterator* GetDynamicPrefixIterator(rocksdb::Arena* /*arena*/) override {
    thread_local std::optional<LookupIterator> lookup;
    thread_local std::optional<TreeIterator> search;
    return hashed_ ? &lookup.emplace(index_) : &search.emplace(index_);
  }

 private:
  const bool hashed_;
  mutable MemtableIndex index_;
};

class TreeMemtableFactory final : public rocksdb::MemTableRepFactory {
 public:
  explicit TreeMemtableFactory(Reading reading) : reading_(reading) {}

  const char* Name() const override { return "TreeMemtables"; }

  using MemTableRepFactory::CreateMemTableRep;
  MemTableRep* CreateMemTableRep(const MemTableRep::KeyComparator& order,
                                 rocksdb::Allocator* entries,
                                 const rocksdb::SliceTransform* prefixes,
                                 rocksdb::Logger* /*log*/) override {
    CHECK(prefixes == nullptr, "a tree memtable takes no prefix extractor");
    return new TreeMemtable(order, entries, reading_);
  }

 private:
  Reading reading_;
};

}  // namespace

std::shared_ptr<rocksdb::MemTableRepFactory> TreeMemtables(Reading reading) {
  return std::make_shared<TreeMemtableFactory>(reading);
}

}  // namespace roundel::store
