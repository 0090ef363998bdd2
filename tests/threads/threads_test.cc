// The parts that we put in place of RocksDB's own, under ThreadSanitizer, which fails the run if it
// sees a race.
#include <gtest/gtest.h>
#include <rocksdb/file_system.h>
#include <rocksdb/memtablerep.h>

#include <array>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <iterator>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "base/bytes.h"
#include "node/store/fast_crc.h"
#include "node/store/memtable_index.h"
#include "node/store/tree_memtable.h"
#include "node/store/wal.h"

namespace roundel::store {
namespace {

using rocksdb::MemTableRep;

// By key, and then the newest first.
class EntryOrder final : public MemTableRep::KeyComparator {
 public:
  int operator()(const char* a, const char* b) const override {
    if (const int order = KeyOf(a).compare(KeyOf(b)); order != 0) return order;
    const uint64_t first = Slot::Of(a).tag;
    const uint64_t second = Slot::Of(b).tag;
    return static_cast<int>(first < second) - static_cast<int>(first > second);
  }
  int operator()(const char* entry, const rocksdb::Slice& key) const override {
    std::string sized;
    AppendSized(sized, key.ToStringView());
    return (*this)(entry, sized.data());
  }
};

// Keys repeat, and every other one is too long for a slot to hold.
std::string EntryOf(uint64_t sequence) {
  std::string key =
      std::string(sequence % 2 * Slot::kHeadBytes, 'k') + std::to_string(sequence % 1000);
  const uint64_t tag = htole64(sequence << 8);
  key.append(reinterpret_cast<const char*>(&tag), sizeof tag);
  std::string entry;
  AppendSized(entry, key);
  return entry;
}

class Memtable : public testing::TestWithParam<Reading> {};

INSTANTIATE_TEST_SUITE_P(Families, Memtable,
                         testing::Values(Reading{}, Reading{.lookups = true},
                                         Reading{.lookups = true, .cursors = true}));

TEST_P(Memtable, ReadersSeeAllThatWasInsertedBeforeThem) {
  constexpr size_t kEntries = 5000;
  std::vector<std::string> entries(kEntries);
  const EntryOrder order;
  const std::unique_ptr<MemTableRep> table(
      TreeMemtables(GetParam())->CreateMemTableRep(order, nullptr, nullptr, nullptr));
  // Relaxed, so that only the memtable's own locks order the threads.
  std::atomic<size_t> inserted = 0;
  std::atomic<size_t> reads = 0;

  const auto look_up = [&](size_t known) {
    const std::string wanted = EntryOf(known - 1);
    MemTableRep::Iterator* found = table->GetDynamicPrefixIterator();
    found->Seek({}, wanted.data());
    ASSERT_TRUE(found->Valid());
    EXPECT_EQ(order(found->key(), wanted.data()), 0);
  };
  const auto walk = [&](size_t known) {
    // Given an arena, RocksDB destroys an iterator and does not free it.
    MemTableRep::Iterator* cursor = table->GetIterator(reinterpret_cast<rocksdb::Arena*>(&known));
    size_t count = 0;
    const char* last = nullptr;
    for (cursor->SeekToFirst(); cursor->Valid(); cursor->Next(), ++count) {
      EXPECT_TRUE(last == nullptr || order(last, cursor->key()) < 0);
      last = cursor->key();
    }
    EXPECT_GE(count, known);
    EXPECT_GT(table->ApproximateMemoryUsage(), 0);
    std::destroy_at(cursor);
  };
  const auto keep = [&](const auto& read) {
    return std::jthread([&] {
      for (size_t known = 0; known < kEntries; std::this_thread::yield()) {
        known = inserted.load(std::memory_order_relaxed);
        if (known > 0) read(known);
        reads.fetch_add(1, std::memory_order_relaxed);
      }
    });
  };
  const std::array readers{keep(look_up), keep(look_up), keep(walk), keep(walk)};

  for (size_t i = 0; i < kEntries; ++i) {
    entries[i] = EntryOf(i);
    table->Insert(entries[i].data());
    inserted.store(i + 1, std::memory_order_relaxed);
    // So that the reads are spread over the inserts.
    while (reads.load(std::memory_order_relaxed) < i / 10) std::this_thread::yield();
  }
}

TEST(LogWriter, OneThreadAppendsWhileAnotherSyncs) {
  const std::string path = testing::TempDir() + "roundel-" + std::to_string(getpid()) + ".log";
  std::unique_ptr<rocksdb::FSWritableFile> file;
  const auto files = HoldWalUntilSync(rocksdb::FileSystem::Default(),
                                      {.allowed = [] { return true; }, .window = 4096});
  ASSERT_TRUE(files->NewWritableFile(path, {}, &file, nullptr).ok());

  std::string appended;
  std::atomic<int> syncs = 0;
  std::jthread syncer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      EXPECT_TRUE(file->Sync({}, nullptr).ok());
      syncs.fetch_add(1, std::memory_order_relaxed);
    }
  });
  for (int i = 0; i < 2000; ++i) {
    const std::string record = std::string(i % 300, 'r') + std::to_string(i);
    EXPECT_TRUE(file->Append(record, {}, nullptr).ok());
    appended += record;
    while (syncs.load(std::memory_order_relaxed) < i / 20) std::this_thread::yield();
  }
  syncer = {};
  ASSERT_TRUE(file->Sync({}, nullptr).ok() && file->Close({}, nullptr).ok());

  std::string stored;
  EXPECT_TRUE(rocksdb::ReadFileToString(files.get(), path, &stored).ok());
  std::filesystem::remove(path);
  EXPECT_TRUE(stored == appended);
}

// ISA-L chooses its instructions at the first call.
TEST(Crc, ThreadsAgreeFromTheFirstCall) {
  const auto check = [] { EXPECT_EQ(ExtendCrc(0, "123456789", 9), 0xe3069283); };
  const std::array threads{std::jthread(check), std::jthread(check), std::jthread(check)};
}

}  // namespace
}  // namespace roundel::store
