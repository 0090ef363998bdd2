// Whatever happens to its files, RocksStore gives exactly what it synced, or reports damage.
#include "tests/store/damage.h"

#include <gmock/gmock.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "node/store/database.h"
#include "node/store/fast_crc.h"

namespace roundel::store {
namespace {

using testing::HasSubstr;

enum class Harm : uint8_t { kFlip, kZero, kCut, kRemove, kOlder };
constexpr std::array kHarms = {Harm::kFlip, Harm::kZero, Harm::kCut, Harm::kRemove, Harm::kOlder};
constexpr std::array kHarmNames = {"a flipped bit", "zeros", "a cut", "removal",
                                   "an older version"};

// The items' table files of the last level, in the order of their keys.
std::vector<std::string> DeepestTables(const std::string& path) {
  const auto folder = DataFolder::Open(path, nullptr).value();
  const auto database = Database::OpenReadOnly(*folder, TinyOptions(), [](const auto& fault) {
                          ADD_FAILURE() << fault;
                        }).value();
  rocksdb::ColumnFamilyMetaData items;
  database->rocks().GetColumnFamilyMetaData(database->FamilyOf("i"), &items);
  std::vector<std::string> tables;
  for (const auto& file : items.levels.back().files) tables.push_back(file.db_path + file.name);
  return tables;
}

// One history at several moments, oldest first. They take a while to make, so the tests share them.
struct Moments {
  explicit Moments(const std::string& path) {
    History history(path);
    all.push_back(history.LeftWithLogs(2));  // In its first life.
    history.RaiseFormat();
    history.Write(700);
    all.push_back(history.LeftWithLogs(3));
    history.AwaitCompactions();
    history.Close();
    all.push_back(history.Left());
    deepest_tables = DeepestTables(path);
    history.Open();
    history.Write(10);
    all.push_back(history.Left());  // Before any flush since the start.
    all.push_back(history.LeftWithLogs(2));
  }

  const LeftFolder& busy() const { return all[1]; }
  const LeftFolder& closed() const { return all[2]; }
  const LeftFolder& restarted() const { return all[4]; }

  std::vector<LeftFolder> all;
  std::vector<std::string> deepest_tables;  // When it was closed.
};

class Damage : public testing::Test {
 protected:
  const Moments& moments() {
    static const Moments shared(data_);
    return shared;
  }

  void Restore(const FragileDisk::Image& files) { FragileDisk::Restore(files, data_, data_); }
  bool IsMarked() const { return std::filesystem::exists(data_ + "/DAMAGED"); }

  const std::string& DeepTable(size_t nth) { return moments().deepest_tables.at(nth); }

  void ExpectDamage(const FragileDisk::Image& files, const Rows& rows, const std::string& words) {
    Restore(files);
    const absl::Status status = ReadExactly(data_, rows);
    EXPECT_TRUE(absl::IsDataLoss(status)) << status;
    EXPECT_THAT(status.ToString(), HasSubstr(words));
    EXPECT_TRUE(IsMarked());
  }

  TestFolder folder_;
  std::string data_ = folder_ / "data";
};

class DamageSweep : public Damage {
 protected:
  // Judges both a salvage and a start. Returns whether the latter reported damage.
  bool Try(const std::string& kind, Harm harm, int third) {
    const size_t moment = random_() % moments().all.size();
    const LeftFolder& left = moments().all[moment];
    const std::vector<std::string> paths = left.Named(kind);
    const std::string& path = paths.at(random_() % paths.size());
    FragileDisk::Image files = left.files;
    const size_t at = PlaceIn(files[path].size(), third);
    SCOPED_TRACE(fmt::format("{} of {} at byte {}, at moment {}",
                             kHarmNames.at(static_cast<size_t>(harm)), path, at, moment));
    Apply(harm, at, path, moment, files);
    Restore(files);

    const absl::Status salvaged =
        RocksStore::Salvage(data_, TinyOptions(), [&](const DamagedReader& from, Store& /*to*/) {
          ReadWhatIsWhole(from, left.rows);
          return absl::CancelledError();
        });
    // Only damage to a table file leaves the replay proven.
    EXPECT_TRUE(absl::IsCancelled(salvaged) || (absl::IsDataLoss(salvaged) && kind != ".sst"))
        << salvaged;
    const absl::Status status = ReadExactly(data_, left.rows);
    EXPECT_TRUE(status.ok() || (absl::IsDataLoss(status) && IsMarked())) << status;
    return !status.ok();
  }

  std::mt19937_64 random_ = SeededRandom();

 private:
  size_t PlaceIn(size_t size, int third) {
    if (size == 0) return 0;
    if (third == 1) return random_() % size;
    // Headers and footers are small, and indexes less so.
    const size_t near = random_() % std::min<size_t>(size, random_() % 2 == 0 ? 56 : 2000);
    return third == 0 ? near : size - 1 - near;
  }

  void Apply(Harm harm, size_t at, const std::string& path, size_t moment,
             FragileDisk::Image& files) {
    std::string& bytes = files[path];
    if (harm == Harm::kFlip) {
      bytes.resize(std::max<size_t>(bytes.size(), 1));
      bytes[at] = static_cast<char>(bytes[at] ^ (1 << (random_() % 8)));
    } else if (harm == Harm::kZero) {
      const size_t block = random_() % 2 == 0 ? 512 : 4096;
      const size_t begin = at / block * block;
      std::fill_n(&bytes[begin], std::min(block, bytes.size() - begin), '\0');
    } else if (harm == Harm::kCut) {
      bytes.resize(at);
    } else if (harm == Harm::kRemove) {
      files.erase(path);
    } else {
      TakeOlder(path, moments().all[random_() % std::max<size_t>(moment, 1)], files);
    }
  }

  // A file that had no such name then gets the bytes of another of its kind.
  void TakeOlder(const std::string& path, const LeftFolder& older, FragileDisk::Image& files) {
    const std::filesystem::path name = path;
    const std::string kind =
        name.has_extension() ? name.extension().string() : name.filename().string().substr(0, 4);
    const std::vector<std::string> others = older.Named(kind);
    const bool changed = older.files.contains(path) && kind != ".sst";
    files[path] = older.files.at(changed ? path : others[random_() % others.size()]);
    if (kind != "CURR") return;
    for (const std::string& manifest : older.Named("MANIFEST")) {
      files[manifest] = older.files.at(manifest);
    }
  }
};

// STORE_TEST_ROUNDS=100 makes a long sweep of it.
TEST_F(DamageSweep, EveryKindOfFileInEveryWayGivesExactRowsOrIsReported) {
  const char* given = getenv("STORE_TEST_ROUNDS");
  const int rounds = given != nullptr ? std::stoi(given) : 1;
  std::map<std::string, int> reported;
  for (int round = 0; round < rounds && !HasFailure(); ++round) {
    for (const Harm harm : kHarms) {
      for (int third = 0; third < 3; ++third) {
        for (const char* kind : {".sst", ".log", "MANIFEST"})
          reported[kind] += Try(kind, harm, third) ? 1 : 0;
      }
      for (const char* kind : {"CURRENT", "SYNCED", "FORMAT", "OPTIONS", "IDENTITY", "LOCK"}) {
        reported[kind] += Try(kind, harm, static_cast<int>(random_() % 3)) ? 1 : 0;
      }
    }
  }
  for (const auto& [kind, count] : reported) {
    const bool matters = kind != "OPTIONS" && kind != "IDENTITY" && kind != "LOCK";
    EXPECT_EQ(count > 0, matters) << kind;
  }
}

// A log that is cut, with a SYNCED from before, is what a power cut leaves.
TEST_F(Damage, TheCheckCatchesALossThatNobodyCanKnowOf) {
  const LeftFolder& left = moments().all[3];
  FragileDisk::Image files = left.files;
  files[left.Named(".log").back()].clear();
  files[data_ + "/SYNCED"] = moments().closed().files.at(data_ + "/SYNCED");
  Restore(files);
  EXPECT_EQ(ReadExactly(data_, left.rows), absl::InternalError("a scan was wrong"));
}

TEST_F(Damage, NoneIsReportedOfAFolderThatIsWhole) {
  for (const LeftFolder& left : moments().all) {
    Restore(left.files);
    EXPECT_EQ(ReadExactly(data_, left.rows), absl::OkStatus());
  }
}

// RocksDB 7.8 skips such a file, unless it is the first of its level.
TEST_F(Damage, ABadFirstBlockIsNotTheEndOfAFile) {
  ASSERT_GE(moments().deepest_tables.size(), 3);
  for (const std::string& table : moments().deepest_tables) {
    FragileDisk::Image files = moments().closed().files;
    files[table][200] ^= 1;
    ExpectDamage(files, moments().closed().rows, "a checksum fails in " + table + " at byte 0");
  }
}

TEST_F(Damage, AnyMissingLogIsReported) {
  for (const LeftFolder* left :
       {&moments().all.front(), &moments().busy(), &moments().restarted()}) {
    for (const std::string& log : left->Named(".log")) {
      if (left->files.at(log).empty()) continue;
      FragileDisk::Image files = left->files;
      files.erase(log);
      ExpectDamage(files, left->rows, "change");
    }
  }
}

// The edits that are left are whole, and so is the end of the log.
TEST_F(Damage, AManifestThatIsCutBetweenAnyTwoEditsLosesNothing) {
  const LeftFolder& left = moments().busy();
  const std::string path = left.Named("MANIFEST").back();
  const std::string& manifest = left.files.at(path);
  int reported = 0;
  for (size_t end = 0; end < manifest.size();) {
    FragileDisk::Image files = left.files;
    files[path].resize(end);
    Restore(files);
    const absl::Status status = ReadExactly(data_, left.rows);
    EXPECT_TRUE(status.ok() || absl::IsDataLoss(status)) << end << " " << status;
    reported += status.ok() ? 0 : 1;
    end +=
        7 + static_cast<uint8_t>(manifest[end + 4]) + 256 * static_cast<uint8_t>(manifest[end + 5]);
  }
  EXPECT_GT(reported, 10);
}

TEST_F(Damage, DataThatIsSetAsideLeavesANewFolderWhateverWasLost) {
  for (const char* part : {"/FORMAT", "/SYNCED", "/rocksdb/"}) {
    FragileDisk::Image files = moments().closed().files;
    files[data_ + "/FORMAT"] = "roundel data format 2\ncrc32c 84e195c0\n";
    std::erase_if(files, [&](const auto& file) { return file.first.starts_with(data_ + part); });
    ExpectDamage(files, {}, "damaged");
    ASSERT_EQ(RocksStore::SetDataAside(data_), absl::OkStatus());
    EXPECT_EQ(ReadExactly(data_, {}), absl::OkStatus());
    EXPECT_EQ(ReadWholeFile(data_ + "/FORMAT"), "roundel data format 1\n");
  }
}

// Fails the opening or the reading of some files, in the words of RocksDB's own file system.
class FailingReads final : public rocksdb::FileSystemWrapper {
 public:
  using Options = const rocksdb::FileOptions&;
  using Debug = rocksdb::IODebugContext*;

  FailingReads(std::string name_part, int error, bool at_opening)
      : FileSystemWrapper(std::make_shared<FragileDisk>()),
        name_part_(std::move(name_part)),
        error_(error),
        at_opening_(at_opening) {}

  void set_armed(bool armed) { armed_ = armed; }

  const char* Name() const override { return "FailingReads"; }
  rocksdb::IOStatus NewSequentialFile(const std::string& path, Options options,
                                      std::unique_ptr<rocksdb::FSSequentialFile>* file,
                                      Debug debug) override {
    return Wrap<Stream>(target()->NewSequentialFile(path, options, file, debug), path, *file);
  }
  rocksdb::IOStatus NewRandomAccessFile(const std::string& path, Options options,
                                        std::unique_ptr<rocksdb::FSRandomAccessFile>* file,
                                        Debug debug) override {
    return Wrap<Table>(target()->NewRandomAccessFile(path, options, file, debug), path, *file);
  }

 private:
  struct Stream final : rocksdb::FSSequentialFileOwnerWrapper {
    Stream(std::unique_ptr<FSSequentialFile> file, const FailingReads& disk)
        : FSSequentialFileOwnerWrapper(std::move(file)), disk(disk) {}
    rocksdb::IOStatus Read(size_t size, const rocksdb::IOOptions& options, rocksdb::Slice* bytes,
                           char* scratch, Debug debug) override {
      return disk.armed_ ? disk.Error() : target()->Read(size, options, bytes, scratch, debug);
    }
    const FailingReads& disk;
  };
  struct Table final : rocksdb::FSRandomAccessFileOwnerWrapper {
    Table(std::unique_ptr<FSRandomAccessFile> file, const FailingReads& disk)
        : FSRandomAccessFileOwnerWrapper(std::move(file)), disk(disk) {}
    rocksdb::IOStatus Read(uint64_t offset, size_t size, const rocksdb::IOOptions& options,
                           rocksdb::Slice* bytes, char* scratch, Debug debug) const override {
      return disk.armed_ ? disk.Error()
                         : target()->Read(offset, size, options, bytes, scratch, debug);
    }
    const FailingReads& disk;
  };

  template <typename Wrapper, typename File>
  rocksdb::IOStatus Wrap(rocksdb::IOStatus opened, const std::string& path,
                         std::unique_ptr<File>& file) {
    if (!opened.ok() || path.find(name_part_) == std::string::npos) return opened;
    if (at_opening_) return Error();
    file = std::make_unique<Wrapper>(std::move(file), *this);
    return opened;
  }
  rocksdb::IOStatus Error() const {
    return rocksdb::IOStatus::IOError("While reading", std::strerror(error_));
  }

  std::string name_part_;
  int error_;
  bool at_opening_;
  std::atomic<bool> armed_ = true;
};

TEST_F(Damage, AnIoErrorAtAStartIsDamageButALackOfPermissionOrDescriptorsIsNot) {
  const LeftFolder& left = moments().all[3];
  for (const char* kind : {".sst", ".log", "MANIFEST", "CURRENT", "IDENTITY", "SYNCED", "FORMAT"}) {
    SCOPED_TRACE(kind);
    Restore(left.files);
    for (const int error : {EACCES, EMFILE, EIO}) {
      const auto disk = std::make_shared<FailingReads>(kind, error, /*at_opening=*/error != EIO);
      const absl::Status status = ReadExactly(data_, left.rows, TinyOptions(disk));
      EXPECT_EQ(status.code(),
                error == EIO ? absl::StatusCode::kDataLoss : absl::StatusCode::kUnavailable)
          << status;
      EXPECT_EQ(IsMarked(), error == EIO);
    }
  }
}

TEST_F(Damage, WhatALaterRocksDbWroteIsRefusedButIsNoDamage) {
  const LeftFolder& left = moments().closed();
  const auto record = [](const std::string& covered) {
    const uint32_t crc = StoredCrc(covered);
    std::string header(6, '\0');
    std::memcpy(header.data(), &crc, sizeof crc);
    header[4] = static_cast<char>(covered.size() - 1);
    return header + covered;
  };
  std::vector<FragileDisk::Image> cases(4, left.files);
  cases[0][left.Named("MANIFEST").back()] += record("\x01\x63 an unknown field");
  cases[1][left.Named(".log").back()] = record("\x09 an unknown type");
  std::string& version6 = cases[2][DeepTable(1)];
  version6.replace(version6.size() - 52, 4, std::string("\x3e\0\x7a\0", 4));
  version6[version6.size() - 12] = 6;
  std::string& xxh3 = cases[3][DeepTable(1)];
  xxh3[xxh3.size() - 53] = 4;
  for (const FragileDisk::Image& files : cases) {
    Restore(files);
    EXPECT_THAT(ReadExactly(data_, left.rows).ToString(), HasSubstr("run a newer Roundel"));
    EXPECT_FALSE(IsMarked());
  }
}

class DamageDeathTest : public Damage {
 protected:
  DamageDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  void ReadWhenTheDiskFails() {
    Put(*RocksStore::Open(data_, TinyOptions()).value(), "ia", "v");
    const auto disk = std::make_shared<FailingReads>(".sst", EIO, /*at_opening=*/false);
    disk->set_armed(false);
    const auto store = RocksStore::Open(data_, TinyOptions(disk)).value();
    disk->set_armed(true);
    store->Get("ia");
  }

  void CompactABadBlock() {
    FragileDisk::Image files = moments().closed().files;
    files[DeepTable(1)][200] ^= 1;
    Restore(files);
    const auto folder = DataFolder::Open(data_, nullptr).value();
    const auto database = Database::Open(*folder, TinyOptions()).value();
    rocksdb::CompactRangeOptions all;
    all.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForce;
    database->rocks()
        .CompactRange(all, database->FamilyOf("i"), nullptr, nullptr)
        .PermitUncheckedError();
  }
};

TEST_F(DamageDeathTest, AnIoErrorEndsTheProcessAndMarksTheFolder) {
  EXPECT_EXIT(ReadWhenTheDiskFails(), testing::ExitedWithCode(1),
              "reading .* damaged .*Input/output error");
  EXPECT_TRUE(IsMarked());
}

TEST_F(DamageDeathTest, ACompactionDoesNotDropABadBlock) {
  EXPECT_EXIT(CompactABadBlock(), testing::ExitedWithCode(1), "reading .* damaged .*checksum");
  EXPECT_TRUE(IsMarked());
}

class Salvage : public Damage {
 protected:
  // Of format 2, with a bad block and the mark.
  FragileDisk::Image DamagedFiles() {
    FragileDisk::Image files = moments().closed().files;
    files[DeepTable(1)][200] ^= 1;
    files[data_ + "/FORMAT"] = "roundel data format 2\ncrc32c 84e195c0\n";
    files[data_ + "/DAMAGED"] = "";
    return files;
  }

  absl::Status CopyWhatIsWhole(const std::string& path, const RocksOptions& options) {
    return RocksStore::Salvage(path, options, [&](const DamagedReader& from, Store& to) {
      copied_ = ReadWhatIsWhole(from, moments().closed().rows);
      for (const auto& [key, value] : copied_) Put(to, key, value);
      return absl::OkStatus();
    });
  }

  FragileDisk::Image FilesNow() const {
    FragileDisk::Image files;
    for (const auto& file : std::filesystem::recursive_directory_iterator(data_)) {
      if (file.is_regular_file()) files[file.path()] = ReadWholeFile(file.path());
    }
    return files;
  }

  Rows copied_;
};

TEST_F(Salvage, ReplacesTheDataWithTheCopyAndKeepsTheFormat) {
  Restore(DamagedFiles());
  ASSERT_EQ(CopyWhatIsWhole(data_, TinyOptions()), absl::OkStatus());
  EXPECT_LT(copied_.size(), moments().closed().rows.size());
  EXPECT_GT(copied_.size(), moments().closed().rows.size() / 2);
  EXPECT_EQ(ReadExactly(data_, copied_), absl::OkStatus());
  EXPECT_EQ(RocksStore::Open(data_, TinyOptions()).value()->format(), 2);
  EXPECT_TRUE(std::filesystem::exists(data_ + "/damaged/CURRENT"));
}

TEST_F(Salvage, AMissingTableFileFailsOnlyTheRangesNearIt) {
  FragileDisk::Image files = moments().closed().files;
  files.erase(DeepTable(1));
  Restore(files);
  ASSERT_EQ(CopyWhatIsWhole(data_, TinyOptions()), absl::OkStatus());
  EXPECT_LT(copied_.size(), moments().closed().rows.size());
  EXPECT_TRUE(copied_.front().first.starts_with('i'));
}

// Every checksum is good, and so is the size.
TEST_F(Salvage, AnotherTableFileInPlaceOfOneIsNotRead) {
  constexpr size_t kFooter = 53;
  FragileDisk::Image files = moments().closed().files;
  std::string other = std::ranges::min(moments().closed().Named(".sst"), {},
                                       [&](const std::string& path) { return files[path].size(); });
  other = files[other];
  other.insert(other.size() - kFooter, files[DeepTable(1)].size() - other.size(), '\0');
  files[DeepTable(1)] = other;
  Restore(files);
  const auto read_all = [](const DamagedReader& from, Store& /*to*/) {
    return from.ForEach({"i", "j"}, [](auto /*key*/, auto /*value*/) {});
  };
  EXPECT_THAT(RocksStore::Salvage(data_, TinyOptions(), read_all).ToString(),
              HasSubstr("Mismatch in unique ID"));
}

TEST_F(Salvage, ChangesNothingIfTheCopyFails) {
  Restore(DamagedFiles());
  const auto fail = [](const DamagedReader& /*from*/, Store& to) {
    Put(to, "ia", "v");
    return absl::CancelledError();
  };
  EXPECT_EQ(RocksStore::Salvage(data_, TinyOptions(), fail), absl::CancelledError());
  EXPECT_TRUE(FilesNow() == DamagedFiles());
}

TEST_F(Salvage, DoesNotBeginIfAWriteMayBeMissing) {
  FragileDisk::Image files = moments().busy().files;
  files.erase(moments().busy().Named(".log").front());
  Restore(files);
  EXPECT_TRUE(absl::IsDataLoss(CopyWhatIsWhole(data_, TinyOptions())));
  EXPECT_THAT(copied_, testing::IsEmpty());
}

TEST_F(Salvage, AKillAtAnyStepLeavesTheOldDataOrTheCopy) {
  Restore(DamagedFiles());
  std::vector<FragileDisk::Image> kills;
  const auto disk = std::make_shared<FragileDisk>([&](const std::string& synced) {
    if (synced == data_ || synced == data_ + "/DAMAGED.new") kills.push_back(FilesNow());
    return FragileDisk::Outcome::kSynced;
  });
  ASSERT_EQ(CopyWhatIsWhole(data_, TinyOptions(disk)), absl::OkStatus());
  const Rows copy = copied_;
  int finished = 0;
  for (const FragileDisk::Image& files : kills) {
    Restore(files);
    const absl::Status status = ReadExactly(data_, copy);
    finished += status.ok() ? 1 : 0;
    if (status.ok()) continue;
    EXPECT_TRUE(absl::IsDataLoss(status)) << status;
    EXPECT_TRUE(FilesNow().at(DeepTable(1)) == DamagedFiles().at(DeepTable(1)));
    EXPECT_EQ(finished, 0) << "the copy had been adopted before";
  }
  EXPECT_GE(finished, 5);
  EXPECT_LT(finished, kills.size());
}

}  // namespace
}  // namespace roundel::store
