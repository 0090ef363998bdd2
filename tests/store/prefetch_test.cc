#include <rocksdb/file_system.h>

#include <atomic>
#include <thread>

#include "node/store/database.h"
#include "node/store/disk_timer.h"
#include "tests/store/support.h"

namespace roundel::store {
namespace {

TEST(DiskTimer, FindsADiskSlowOnlyIfManyReadsWaitLong) {
  // Whether it is slow after 100 rounds of one long read and then the others.
  const auto is_slow = [](int others, Duration each) {
    DiskTimer timer;
    for (int round = 0; round < 100; ++round) {
      timer.NoteRead(500us, {});
      for (int i = 0; i < others; ++i) timer.NoteRead(each, {});
    }
    return timer.slow({});
  };
  EXPECT_TRUE(is_slow(0, {}));
  EXPECT_TRUE(is_slow(10, 5us)) << "the kernel has nine tenths";
  EXPECT_FALSE(is_slow(20, 5us)) << "a reader sometimes loses its core";
  EXPECT_FALSE(is_slow(1, 80us)) << "a fast disk on a busy machine";
}

TEST(DiskTimer, AVerdictLapsesAndOneReadDoesNotRenewIt) {
  DiskTimer timer;
  while (!timer.slow({})) timer.NoteRead(1ms, {});
  const Instant end = Instant() + DiskTimer::kVerdictLasts;
  EXPECT_TRUE(timer.slow(end - 1ms));
  timer.NoteRead(1min, end);
  EXPECT_FALSE(timer.slow(end));
}

// Counts the reads of table files on the thread that made it, and can hold back all.
class WatchedDisk final : public rocksdb::FileSystemWrapper {
 public:
  WatchedDisk() : FileSystemWrapper(Default()) {}

  const char* Name() const override { return "WatchedDisk"; }

  rocksdb::IOStatus NewRandomAccessFile(const std::string& name,
                                        const rocksdb::FileOptions& options,
                                        std::unique_ptr<rocksdb::FSRandomAccessFile>* file,
                                        rocksdb::IODebugContext* debug) override {
    rocksdb::IOStatus status = target()->NewRandomAccessFile(name, options, file, debug);
    if (status.ok()) *file = std::make_unique<File>(std::move(*file), *this);
    return status;
  }

  int own_reads = 0;
  std::atomic<int> others_reads = 0;
  std::atomic<bool> held = false;
  std::atomic<Duration> delay{};

 private:
  struct File final : rocksdb::FSRandomAccessFileOwnerWrapper {
    File(std::unique_ptr<rocksdb::FSRandomAccessFile> file, WatchedDisk& disk)
        : FSRandomAccessFileOwnerWrapper(std::move(file)), disk(disk) {}

    rocksdb::IOStatus Read(uint64_t offset, size_t size, const rocksdb::IOOptions& options,
                           rocksdb::Slice* bytes, char* scratch,
                           rocksdb::IODebugContext* debug) const override {
      std::this_thread::get_id() == disk.owner_ ? ++disk.own_reads : ++disk.others_reads;
      disk.held.wait(true);
      std::this_thread::sleep_for(disk.delay.load());
      return target()->Read(offset, size, options, bytes, scratch, debug);
    }

    WatchedDisk& disk;
  };

  const std::thread::id owner_ = std::this_thread::get_id();
};

// A store whose items are in a table file, each in a block of its own, and none in the cache.
class Prefetch : public testing::Test {
 protected:
  static constexpr int kItems = 100;
  static constexpr size_t kItemBytes = 10'000;

  static std::string Item(int number) { return Numbered("i", number); }

  Prefetch() {
    for (int i = 0; i < kItems; ++i) Put(*store, Item(i), std::string(kItemBytes, 'v'));
    store.reset();
    store = OpenSmall(folder / "data", disk).value();
    disk->own_reads = 0;
    disk->others_reads = 0;
  }

  void Await(const Read& read) {
    bool done = false;
    store->Prefetch(read, loop, [&] { done = true; });
    loop.RunUntil([&] { return done; });
  }

  TestFolder folder;
  ManualLoop loop;
  std::shared_ptr<WatchedDisk> disk = std::make_shared<WatchedDisk>();
  std::unique_ptr<RocksStore> store = OpenSmall(folder / "data").value();
};

TEST_F(Prefetch, SparesAGetItsReadOfTheDisk) {
  EXPECT_FALSE(store->IsCached(Item(5)));
  Await(Item(5));
  EXPECT_TRUE(store->IsCached(Item(5)));
  EXPECT_EQ(store->Get(Item(5)), std::string(kItemBytes, 'v'));
  EXPECT_EQ(disk->own_reads, 0);
  EXPECT_TRUE(store->Get(Item(6)));
  EXPECT_EQ(disk->own_reads, 1);
}

TEST_F(Prefetch, IsNotNeededForWhatIsNewOrAbsent) {
  Put(*store, Item(5), "new");
  EXPECT_TRUE(store->IsCached(Item(5)));
  EXPECT_TRUE(store->IsCached(Item(kItems)));
  EXPECT_TRUE(store->IsCached(FirstRows{{Item(9), Item(3)}, Direction::kForward, 10, 10}));
}

TEST_F(Prefetch, ReadsARangeAsFarAsEitherLimit) {
  const Range range{Item(10), Item(90)};
  const FirstRows forward{range, Direction::kForward, 3, SIZE_MAX};
  const FirstRows backward{range, Direction::kBackward, SIZE_MAX, 2 * kItemBytes};
  for (const FirstRows& rows : {forward, backward}) {
    EXPECT_FALSE(store->IsCached(rows));
    Await(rows);
    EXPECT_TRUE(store->IsCached(rows));
  }
  for (const int near : {10, 12, 88, 89}) EXPECT_TRUE(store->IsCached(Item(near))) << near;
  for (const int far : {14, 50, 85}) EXPECT_FALSE(store->IsCached(Item(far))) << far;
  EXPECT_FALSE(store->IsCached(FirstRows{range, Direction::kForward, 10, SIZE_MAX}));
  EXPECT_EQ(disk->own_reads, 0);
}

TEST_F(Prefetch, HasManyReadsUnderWayAndAnswersAll) {
  disk->held = true;
  int done = 0;
  for (int i = 0; i < kItems; ++i) store->Prefetch(Item(i), loop, [&] { ++done; });
  while (disk->others_reads < 16) std::this_thread::yield();
  disk->held = false;
  disk->held.notify_all();
  loop.RunUntil([&] { return done == kItems; });
  EXPECT_EQ(disk->others_reads, kItems);
}

TEST_F(Prefetch, AStoreClosesWithSomeUnderWay) {
  disk->delay = 1ms;
  for (int i = 0; i < kItems; ++i) store->Prefetch(Item(i), loop, [] {});
  store.reset();
  EXPECT_EQ(AllRows(*OpenSmall(folder / "data").value()).size(), kItems);
}

TEST_F(Prefetch, IsCalledForOnceGetsOrOneScanOrPrefetchesHaveWaited) {
  disk->delay = 1ms;
  const auto finds_it_slow = [&](auto reading) {
    // No verdict from before lasts until then.
    const Instant later = std::chrono::steady_clock::now() + DiskTimer::kVerdictLasts;
    EXPECT_FALSE(store->ReadsAreSlow(later));
    reading();
    return store->ReadsAreSlow(later);
  };
  EXPECT_TRUE(finds_it_slow([&] {
    for (int i = 0; i < 20; ++i) store->Get(Item(i));
  }));
  EXPECT_TRUE(
      finds_it_slow([&] { RowsOf(*store->Scan({Item(20), Item(40)}, Direction::kForward)); }));
  EXPECT_TRUE(finds_it_slow([&] {
    for (int i = 50; i < 70; ++i) Await(Item(i));
  }));
}

TEST(DiskTimer, LeavesOutTheReadsOfCompactions) {
  const TestFolder folder;
  const auto disk = std::make_shared<WatchedDisk>();
  const auto data = DataFolder::Open(folder / "data", disk).value();
  const auto database = Database::Open(*data, {.memory_bytes = kMinMemoryBytes}).value();
  rocksdb::WriteBatch items;
  for (int i = 0; i < 50; ++i) {
    ASSERT_TRUE(
        items.Put(database->FamilyOf("i"), Numbered("i", i), std::string(10'000, 'v')).ok());
  }
  database->Write(items);
  disk->delay = 1ms;
  std::atomic<bool> cancelled = false;
  database->Compact({"i", "j"}, rocksdb::BottommostLevelCompaction::kForce, cancelled);
  EXPECT_GE(disk->others_reads, 50);
  EXPECT_FALSE(database->disk_timer().slow(Instant()));
}

}  // namespace
}  // namespace roundel::store
