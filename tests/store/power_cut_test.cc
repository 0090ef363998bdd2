// What RocksStore keeps when the power fails or the disk does.
#include <gmock/gmock.h>

#include <thread>

#include "base/status.h"
#include "node/store/memory_store.h"
#include "tests/net/await.h"
#include "tests/store/fragile_disk.h"
#include "tests/store/support.h"

namespace roundel::store {
namespace {

using testing::HasSubstr;
using Outcome = FragileDisk::Outcome;

// Write `n` of a history like a replica's, which touches every family and cuts its log.
Batch ReplicaWrite(uint64_t n) {
  const std::string value = Numbered("", n) + std::string(1000 + (n * 7919 % 8000), 'v');
  Batch batch;
  if (n % 25 == 0) {
    batch.DeleteRange(Numbered("l", 0), Numbered("l", n - 5));
  } else {
    batch.Put(Numbered("l", n), value);
    batch.Put(Numbered("i", n % 40), value);
    batch.Delete(Numbered("i", n * 7 % 40));
    batch.Put(Numbered(n % 2 == 0 ? "p" : "s", n % 20), value);
  }
  batch.Put("rapplied", std::to_string(n));
  return batch;
}

// Writes such a history, cuts the power just before some of the syncs, and judges what each cut
// left.
class PowerCuts {
 public:
  // `skipped` says which syncs the disk only pretends to make.
  PowerCuts(uint64_t one_in, std::function<bool(const std::string&)> skipped,
            encryption::Keys keys = {})
      : one_in_(one_in), skipped_(std::move(skipped)), keys_(std::move(keys)) {}

  void Run(uint64_t writes) {
    std::mt19937_64 random(random_());
    const auto store = OpenSmall(folder_ / "data", disk_, keys_).value();
    MemoryStore model;
    states_.push_back(model.Pin());
    for (uint64_t n = 1; n <= writes; ++n) {
      if (n == writes / 4) store->RaiseFormat(kNewestFormat);  // So that later logs are packed.
      const Batch batch = ReplicaWrite(n);
      model.Write(batch);
      states_.push_back(model.Pin());
      store->Write(batch);
      // The syncs overlap later writes, and now and then the writer lets them catch up.
      if (random() % 30 == 0) store->Sync(loop_, [this, n] { acknowledged_ = n; });
      if (random() % 60 == 0 || n == writes) {
        store->Sync(loop_, [this, n] { acknowledged_ = n; });
        loop_.RunUntil([&] { return acknowledged_ == n; });
      }
    }
    const std::lock_guard lock(mu_);
    cuts_.push_back({acknowledged_, disk_->SyncedImage()});
  }

  std::vector<std::string> Violations() {
    std::vector<std::string> violations;
    for (const Cut& cut : cuts_) {
      if (std::string violation = Judge(cut); !violation.empty()) violations.push_back(violation);
    }
    return violations;
  }

  const FragileDisk& disk() const { return *disk_; }
  size_t cuts() const { return cuts_.size(); }
  size_t wals_synced() const { return wals_.size(); }

 private:
  struct Cut {
    uint64_t acknowledged;
    FragileDisk::Image image;
  };

  Outcome BeforeSync(const std::string& path) {
    const std::lock_guard lock(mu_);
    if (FragileDisk::IsWal(path)) wals_.insert(path);
    if (random_() % one_in_ == 0) cuts_.push_back({acknowledged_, disk_->TornImage(random_)});
    return skipped_(path) ? Outcome::kSkipped : Outcome::kSynced;
  }

  std::string Judge(const Cut& cut) {
    FragileDisk::Restore(cut.image, folder_ / "data", folder_ / "after");
    const auto store = OpenSmall(folder_ / "after", nullptr, keys_);
    if (!store.ok()) return std::string(MessageOf(store.status()));
    const uint64_t applied = std::stoull((*store)->Get("rapplied").value_or("0"));
    if (applied < cut.acknowledged) {
      return fmt::format("lost writes {} to {}", applied + 1, cut.acknowledged);
    }
    if (AllRows(**store) != AllRows(*states_.at(applied))) {
      return fmt::format("not the state after write {}", applied);
    }
    return "";
  }

  uint64_t one_in_;
  std::function<bool(const std::string&)> skipped_;
  encryption::Keys keys_;
  TestFolder folder_;
  ManualLoop loop_;
  std::vector<std::unique_ptr<Reader>> states_;
  std::atomic<uint64_t> acknowledged_ = 0;
  std::mutex mu_;
  std::mt19937_64 random_ = SeededRandom();
  std::vector<Cut> cuts_;
  std::set<std::string> wals_;
  std::shared_ptr<FragileDisk> disk_ =
      std::make_shared<FragileDisk>([this](const std::string& path) { return BeforeSync(path); });
};

bool SkipNone(const std::string& /*path*/) { return false; }

TEST(PowerCut, LeavesAPrefixWithEverySyncedWriteAcrossLogSwitchesAndFlushes) {
  PowerCuts cuts(/*one_in=*/4, SkipNone);
  cuts.Run(1100);
  EXPECT_THAT(cuts.Violations(), testing::IsEmpty());
  EXPECT_EQ(cuts.disk().wal_overtakings(), 0);
  EXPECT_GE(cuts.wals_synced(), 3);
  EXPECT_GT(cuts.disk().table_bytes_written(), 0);
}

TEST(PowerCut, AtEveryStepOfMakingAFolderLeavesOneThatOpens) {
  PowerCuts cuts(/*one_in=*/1, SkipNone);
  cuts.Run(1);
  EXPECT_THAT(cuts.Violations(), testing::IsEmpty());
  EXPECT_GE(cuts.cuts(), 10);
}

TEST(PowerCut, DoesNoMoreHarmToAnEncryptedFolder) {
  for (const auto& [one_in, writes] : {std::pair(1, 1), std::pair(3, 700)}) {
    PowerCuts cuts(one_in, SkipNone, {encryption::Key::Random()});
    cuts.Run(writes);
    EXPECT_THAT(cuts.Violations(), testing::IsEmpty());
    EXPECT_GE(cuts.cuts(), 10);
  }
}

TEST(PowerCut, TheCheckCatchesASkippedSync) {
  PowerCuts cuts(/*one_in=*/1000, [](const std::string& path) {
    return FragileDisk::IsWal(path) || path.ends_with("SYNCED");
  });
  cuts.Run(20);
  EXPECT_THAT(cuts.Violations(), testing::Contains("lost writes 1 to 20"));
}

// Until then, damage to the last writes would pass for a torn tail.
TEST(PowerCut, WhatIsSyncedIsSoonRecordedOnDiskThoughNothingMoreIsWritten) {
  const TestFolder folder;
  const auto disk = std::make_shared<FragileDisk>();
  const auto store = OpenSmall(folder / "data", disk).value();
  const auto recorded = [&] { return disk->SyncedImage().at(folder / "data/SYNCED"); };
  Put(*store, "ia", "v");
  AwaitSync(*store);
  EXPECT_TRUE(net::Eventually([&] { return ByteReader(recorded()).Fixed64() == 1; }));
}

// A folder as a killed process leaves it, whose log is twelve synced records of a quarter block.
class DamagedLog : public testing::Test {
 protected:
  static constexpr size_t kRecord = 8192;
  static constexpr size_t kRecords = 12;

  void SetUp() override {
    const auto disk = std::make_shared<FragileDisk>();
    const auto store = OpenSmall(folder_ / "data", disk).value();
    nothing_synced_ = disk->SyncedImage().at(synced_file_);
    for (uint64_t n = 0; n < kRecords; ++n) {
      Put(*store, Numbered("i", n), std::string(kRecord - 33, 'v'));
    }
    AwaitSync(*store);
    image_ = disk->SyncedImage();
    std::ifstream synced(synced_file_, std::ios::binary);
    image_[synced_file_].assign(std::istreambuf_iterator<char>(synced), {});
    for (const auto& [path, bytes] : image_) {
      if (FragileDisk::IsWal(path)) wal_file_ = path;
    }
    ASSERT_EQ(image_.at(wal_file_).find_last_not_of('\0') + 1, kRecord * kRecords);
  }

  struct Flaw {
    const char* name;
    void (*apply)(std::string& wal);
    size_t intact_records;
  };
  static std::vector<Flaw> Flaws() {
    return {
        {"a flipped bit", [](std::string& wal) { wal[(5 * kRecord) + 100] ^= 1; }, 5},
        {"in the last record", [](std::string& wal) { wal[(kRecords * kRecord) - 1] ^= 1; }, 11},
        {"a length past the end", [](std::string& wal) { wal[(10 * kRecord) + 5] ^= 0x40; }, 10},
        {"cut within a record", [](std::string& wal) { wal.resize((7 * kRecord) + 9); }, 7},
        {"cut between records", [](std::string& wal) { wal.resize(7 * kRecord); }, 7},
        {"emptied", [](std::string& wal) { wal.clear(); }, 0},
        {"zeros at the start", [](std::string& wal) { wal.replace(0, 512, 512, '\0'); }, 0},
        {"zeros like padding", [](std::string& wal) { wal.replace(kRecord, 512, 512, '\0'); }, 1},
    };
  }

  auto OpenDamaged(const Flaw& flaw) {
    FragileDisk::Image image = image_;
    flaw.apply(image[wal_file_]);
    FragileDisk::Restore(image, folder_ / "data", folder_ / "data");
    return OpenSmall(folder_ / "data");
  }

  TestFolder folder_;
  std::string synced_file_ = folder_ / "data/SYNCED";
  std::string wal_file_;
  std::string nothing_synced_;
  FragileDisk::Image image_;
};

TEST_F(DamagedLog, IsRefusedAndKeptIfItWasSynced) {
  for (const Flaw& flaw : Flaws()) {
    SCOPED_TRACE(flaw.name);
    EXPECT_THAT(OpenDamaged(flaw).status().ToString(),
                HasSubstr(fmt::format("breaks off at change {} of 12", flaw.intact_records)));
    EXPECT_TRUE(std::filesystem::exists(wal_file_));
  }
}

TEST_F(DamagedLog, IsATornTailIfItWasNot) {
  image_[synced_file_] = nothing_synced_;
  for (const Flaw& flaw : Flaws()) {
    SCOPED_TRACE(flaw.name);
    Put(*OpenDamaged(flaw).value(), "ilater", "");
    EXPECT_EQ(AllRows(*OpenSmall(folder_ / "data").value()).size(), flaw.intact_records + 1);
  }
}

// A file that ends within seven bytes of its last record looks damaged to RocksDB.
TEST(PowerCut, ALogEndsWellWhateverItsLength) {
  constexpr size_t kFraming = 5 * 7 + 12 + 7;  // Five headers, a batch's, and a put's.
  for (size_t spare = 0; spare <= 8; ++spare) {
    const TestFolder folder;
    const auto disk = std::make_shared<FragileDisk>();
    const auto store = OpenSmall(folder / "data", disk).value();
    const size_t length = (size_t{33} * 4096) - spare;
    Put(*store, "ia", std::string(length - kFraming - 1, 'v'));
    AwaitSync(*store);
    const FragileDisk::Image image = disk->SyncedImage();
    const std::string& wal = std::ranges::find_if(image, [](const auto& file) {
                               return FragileDisk::IsWal(file.first);
                             })->second;
    ASSERT_EQ(wal.find_last_not_of('\0') + 1, length);
    EXPECT_GE(wal.size(), length + 7);
  }
}

TEST(SlowDisk, WritesDoNotWaitForASyncAndCongestionComesBeforeTheyWould) {
  const TestFolder folder;
  std::atomic<bool> stalled = false;
  const auto disk = std::make_shared<FragileDisk>([&](const std::string& /*path*/) {
    stalled.wait(true);
    return Outcome::kSynced;
  });
  ManualLoop loop;
  const auto store = OpenSmall(folder / "data", disk).value();
  stalled = true;
  uint64_t n = 0;
  const auto write = [&] { Put(*store, Numbered("i", ++n), std::string(1000, 'v')); };
  write();
  store->Sync(loop, [] {});
  EXPECT_FALSE(store->flushing());
  while (!store->flushing()) write();
  EXPECT_FALSE(store->congested());
  while (!store->congested()) write();
  EXPECT_GT(n, 6000) << "one full memtable is no congestion";
  for (int more = 0; more < 2000; ++more) write();
  stalled = false;
  stalled.notify_all();
  while (store->congested() || store->flushing()) std::this_thread::yield();
}

// Nothing leaves the trash until it is released.
class StuckTrash final : public rocksdb::FileSystemWrapper {
 public:
  StuckTrash() : FileSystemWrapper(Default()) {}

  void Release() {
    stuck_ = false;
    stuck_.notify_all();
  }

  const char* Name() const override { return "StuckTrash"; }
  rocksdb::IOStatus NumFileLinks(const std::string& path, const rocksdb::IOOptions& options,
                                 uint64_t* count, rocksdb::IODebugContext* debug) override {
    stuck_.wait(true);
    return target()->NumFileLinks(path, options, count, debug);
  }

 private:
  std::atomic<bool> stuck_ = true;
};

uint64_t TrashBytes(const std::string& folder) {
  uint64_t bytes = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder + "/rocksdb")) {
    std::error_code gone;
    const uint64_t size = file.file_size(gone);
    if (!gone && file.path().extension() == ".trash") bytes += size;
  }
  return bytes;
}

TEST(SlowDisk, DeadFilesWaitInATrashThatIsBoundedAndEmptied) {
  const TestFolder folder;
  const auto disk = std::make_shared<StuckTrash>();
  const auto store = OpenSmall(folder / "data", disk).value();
  // The bound is renewed as a share of the tables' size, so that must not double with one flush.
  std::mt19937_64 random = SeededRandom();
  std::string incompressible(100'000, '\0');
  for (uint64_t n = 0; n < 200; ++n) {
    std::ranges::generate(incompressible, [&random] { return static_cast<char>(random()); });
    Put(*store, Numbered("p", n), incompressible);
  }
  for (uint64_t n = 0; n < 1500; ++n) Put(*store, Numbered("i", n % 20), std::string(100'000, 'v'));
  const uint64_t waiting = TrashBytes(folder / "data");
  disk->Release();
  EXPECT_GT(waiting, kMinMemoryBytes / 8);
  EXPECT_LT(waiting, kMinMemoryBytes);
  while (TrashBytes(folder / "data") > 0) std::this_thread::yield();
}

TEST(PowerCut, TrashThatItLeavesIsIgnoredAndEmptied) {
  const TestFolder folder;
  Put(*OpenSmall(folder / "data").value(), "ikey", "value");
  for (const char* name : {"000002.log.trash", "000099.sst.trash"}) {
    std::ofstream(folder / "data/rocksdb/" + name) << "half of a dead file";
  }
  const auto store = OpenSmall(folder / "data").value();
  EXPECT_EQ(store->Get("ikey"), "value");
  while (TrashBytes(folder / "data") > 0) std::this_thread::yield();
}

TEST(RaftLog, MostlyDiesInTheMemtable) {
  const TestFolder folder;
  const auto disk = std::make_shared<FragileDisk>();
  constexpr uint64_t kEntries = 30'000;
  {
    const auto store = OpenSmall(folder / "data", disk).value();
    for (uint64_t index = 1; index <= kEntries; ++index) {
      Batch batch;
      batch.Put(Numbered("l", index), std::string(1000, 'v'));
      if (index % 200 == 0) batch.DeleteRange("l", Numbered("l", index));
      store->Write(batch);
    }
  }
  EXPECT_LT(disk->table_bytes_written(), kEntries * 1000 / 10);
}

class DiskDeathTest : public testing::Test {
 protected:
  DiskDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  // Writes, syncs and closes on a disk that fails the first sync of a file with this ending.
  void UseFailingDisk(const std::string& ending) {
    std::atomic<bool> armed = false;
    const auto disk = std::make_shared<FragileDisk>([&](const std::string& path) {
      return path.ends_with(ending) && armed.exchange(false) ? Outcome::kFailed : Outcome::kSynced;
    });
    const auto store = OpenSmall(folder_ / "data", disk).value();
    armed = true;
    Put(*store, "ia", "v");
    AwaitSync(*store);
  }

  TestFolder folder_;
};

TEST_F(DiskDeathTest, AFailedSyncEndsTheProcess) {
  for (const char* ending : {".log", ".sst", "SYNCED"}) {
    EXPECT_EXIT(UseFailingDisk(ending), testing::ExitedWithCode(1),
                "stopping, because .* failed: .*planted failure; check the disk");
  }
}

TEST_F(DiskDeathTest, AFlippedBitIsNeverServed) {
  Put(*OpenSmall(folder_ / "data").value(), "ia", std::string(1000, 'v'));
  for (const auto& file : std::filesystem::directory_iterator(folder_ / "data/rocksdb")) {
    if (file.path().extension() == ".sst") std::fstream(file.path()).seekp(500).put('w');
  }
  const auto store = OpenSmall(folder_ / "data").value();
  EXPECT_EXIT(store->Get("ia"), testing::ExitedWithCode(1), "reading .* damaged .*checksum");
  EXPECT_EXIT(AllRows(*store), testing::ExitedWithCode(1), "reading .* damaged .*checksum");
}

TEST_F(DiskDeathTest, AFolderMarkedAsDamagedOpensOnlyOnceItsDataIsSetAside) {
  Put(*OpenSmall(folder_ / "data").value(), "ia", "v");
  std::ofstream(folder_ / "data/DAMAGED").close();
  EXPECT_TRUE(absl::IsDataLoss(OpenSmall(folder_ / "data").status()));
  ASSERT_EQ(RocksStore::SetDataAside(folder_ / "data"), absl::OkStatus());
  EXPECT_EQ(OpenSmall(folder_ / "data").value()->Get("ia"), std::nullopt);
  EXPECT_TRUE(std::filesystem::exists(folder_ / "data/damaged/CURRENT"));
}

}  // namespace
}  // namespace roundel::store
