// An encrypted folder shows nothing, opens only with its key, and is as safe as a plain one.
#include <gmock/gmock.h>
#include <openssl/crypto.h>

#include <algorithm>

#include "encryption/cipher.h"
#include "node/store/encrypted_files.h"
#include "node/store/folder.h"
#include "node/store/wrapped_key.h"
#include "tests/net/await.h"
#include "tests/store/damage.h"

namespace roundel::store {
namespace {

using encryption::Key;
using encryption::Keys;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::string_view kMarker = "a plain marker";

// As in the server. RocksDB's threads end after OpenSSL would, and their share of it would leak.
[[maybe_unused]] const int kOpenSslStays = OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);

// An operator's file, which a test may change while a store reads it.
class KeyFile {
 public:
  explicit KeyFile(Keys keys) : keys_(std::move(keys)) {}

  void Set(Keys keys) {
    const std::lock_guard lock(mu_);
    keys_ = std::move(keys);
  }
  int reads() const { return reads_; }
  encryption::KeySource source() {
    return [this] {
      const std::lock_guard lock(mu_);
      ++reads_;
      return keys_;
    };
  }

 private:
  std::mutex mu_;
  Keys keys_;
  std::atomic<int> reads_ = 0;
};

class Encryption : public testing::Test {
 protected:
  static RocksOptions With(const Keys& keys) { return WithKeys(TinyOptions(), keys); }

  // In keys and in values of every family, and in tables of several levels as well as in the log.
  static void WriteMarkers(Store& store, uint64_t rows) {
    std::mt19937_64 random = SeededRandom();
    for (uint64_t n = 0; n < rows; ++n) {
      const std::string key = Numbered(std::string(1, "iiilp"[n % 5]).append(kMarker), random());
      std::string value(kMarker);
      while (value.size() < 1000) AppendFixed64(value, random());
      Put(store, key, value);
    }
    AwaitSync(store);
  }

  FragileDisk::Image Files() const {
    FragileDisk::Image files;
    for (const auto& file : std::filesystem::recursive_directory_iterator(data_)) {
      // To close it would release it.
      if (file.is_directory() || file.path().filename() == "LOCK") continue;
      std::ostringstream bytes;
      bytes << std::ifstream(file.path(), std::ios::binary).rdbuf();
      files[file.path()] = bytes.str();
    }
    return files;
  }

  std::vector<std::string> FilesWithMarker() const {
    std::vector<std::string> paths;
    for (const auto& [path, bytes] : Files()) {
      if (bytes.find(kMarker) != std::string::npos) paths.push_back(path);
    }
    return paths;
  }

  Rows MakePlainFolder() {
    const auto store = RocksStore::Open(data_, TinyOptions()).value();
    store->RaiseFormat(2);
    WriteMarkers(*store, 1500);
    return AllRows(*store);
  }

  static void AwaitConversion(const Store& store) {
    ASSERT_TRUE(net::Eventually([&] { return store.encryption().unencrypted_bytes == 0; }));
  }

  // Through the wrapper, as RocksDB would.
  std::unique_ptr<rocksdb::Env> Wrapped() const {
    return rocksdb::NewCompositeEnv(EncryptFiles(rocksdb::FileSystem::Default(), key_));
  }

  TestFolder folder_;
  std::string data_ = folder_ / "data";
  Key key_ = Key::Random();
  Key other_ = Key::Random();
};

TEST_F(Encryption, NoFileShowsAKeyOrAValue) {
  Rows rows;
  {
    const auto store = RocksStore::Open(data_, With({key_})).value();
    EXPECT_EQ(store->format(), 2);
    WriteMarkers(*store, 1500);
    rows = AllRows(*store);
    EXPECT_THAT(FilesWithMarker(), IsEmpty());
  }
  EXPECT_THAT(FilesWithMarker(), IsEmpty());
  EXPECT_EQ(ReadExactly(data_, rows, With({key_})), absl::OkStatus());
}

TEST_F(Encryption, APlainFolderIsConvertedThoughThatIsInterrupted) {
  const Rows rows = MakePlainFolder();
  EXPECT_THAT(FilesWithMarker(), testing::Contains(testing::EndsWith(".sst")));
  EXPECT_THAT(FilesWithMarker(), testing::Contains(HasSubstr("MANIFEST")));
  EXPECT_GT(RocksStore::Open(data_, With({key_})).value()->encryption().unencrypted_bytes, 0);

  AwaitConversion(*RocksStore::Open(data_, With({key_})).value());
  EXPECT_THAT(FilesWithMarker(), IsEmpty());
  EXPECT_EQ(ReadExactly(data_, rows, With({key_})), absl::OkStatus());
}

TEST_F(Encryption, ASalvageWritesNothingPlainAndWhatItSetsAsideIsConverted) {
  const Rows rows = MakePlainFolder();
  const auto copy_all = [](const DamagedReader& from, Store& to) {
    for (const char* keyspace : {"i", "l", "p"}) {
      RETURN_IF_ERROR(from.ForEach({keyspace, PrefixEnd(keyspace)},
                                   [&to](auto key, auto value) { Put(to, key, value); }));
    }
    return absl::OkStatus();
  };
  ASSERT_EQ(RocksStore::Salvage(data_, With({key_}), copy_all), absl::OkStatus());
  EXPECT_THAT(FilesWithMarker(),
              testing::AllOf(testing::Not(IsEmpty()), testing::Each(HasSubstr("/damaged/"))));
  AwaitConversion(*RocksStore::Open(data_, With({key_})).value());
  EXPECT_THAT(FilesWithMarker(), IsEmpty());
  EXPECT_EQ(ReadExactly(data_, rows, With({key_})), absl::OkStatus());

  // It is still whole.
  std::filesystem::remove_all(data_ + "/rocksdb");
  std::filesystem::rename(data_ + "/damaged", data_ + "/rocksdb");
  std::ofstream(data_ + "/SYNCED") << std::string(8, '\0') << std::string(8, '\xff');
  EXPECT_EQ(ReadExactly(data_, rows, With({key_})), absl::OkStatus());
}

TEST_F(Encryption, AWrongOrMissingKeyIsRefusedAndChangesNothing) {
  WriteMarkers(*RocksStore::Open(data_, With({key_})).value(), 10);
  const FragileDisk::Image before = Files();
  for (const RocksOptions& options : {TinyOptions(), With({other_})}) {
    for (const absl::Status& status :
         {RocksStore::Open(data_, options).status(), RocksStore::Salvage(data_, options, {})}) {
      EXPECT_TRUE(absl::IsFailedPrecondition(status)) << status;
      EXPECT_THAT(status.ToString(), HasSubstr("encrypted with the key " + key_.fingerprint()));
    }
  }
  EXPECT_EQ(Files(), before);
}

TEST_F(Encryption, AFolderThatRelease010MustReadIsLeftPlain) {
  WriteMarkers(*RocksStore::Open(data_, TinyOptions()).value(), 10);
  const FragileDisk::Image before = Files();
  RocksOptions options = With({key_});
  EXPECT_THAT(RocksStore::Open(data_, options).status().ToString(), HasSubstr("upgrade finish"));
  EXPECT_EQ(Files(), before);
  options.encrypt_at_any_format = true;
  EXPECT_EQ(RocksStore::Open(data_, options).value()->format(), 2);
}

TEST_F(Encryption, AFlawOfTheKeysFileIsMendedOrElseDamageAndNeverAWrongKey) {
  WriteMarkers(*RocksStore::Open(data_, With({key_})).value(), 10);
  const std::string path = data_ + "/KEYS";
  const std::string good = ReadWholeFile(path);
  for (size_t at = 0; at < good.size(); ++at) {
    std::string flipped = good;
    flipped[at] = static_cast<char>(flipped[at] ^ (1 << (at % 8)));
    for (const std::string& bad : {flipped, good.substr(0, at)}) {
      std::ofstream(path) << bad;
      const auto folder = DataFolder::Open(data_, nullptr).value();
      if (at > good.find('\n')) {
        ASSERT_TRUE(absl::IsFailedPrecondition(folder->Unlock({encryption::Key::Random()}, false)));
        ASSERT_EQ(folder->Unlock({key_}, false), absl::OkStatus()) << at;
        ASSERT_TRUE(WrappedKey::Parse(ReadWholeFile(path)).value().whole());
      } else if (const absl::Status status = folder->Unlock({key_}, false); !status.ok()) {
        ASSERT_TRUE(absl::IsDataLoss(status)) << at;
      }
    }
  }
  EXPECT_EQ(RocksStore::Open(data_, With({key_})).status(), absl::OkStatus());
  std::ofstream(path) << good.substr(0, good.size() / 2);
  const auto expect_only_damage_with_a_key = [this] {
    EXPECT_TRUE(absl::IsFailedPrecondition(RocksStore::Open(data_, TinyOptions()).status()));
    EXPECT_THAT(RocksStore::Open(data_, With({key_})).status().ToString(), HasSubstr("KEYS file"));
  };
  expect_only_damage_with_a_key();
  std::filesystem::remove(path);
  expect_only_damage_with_a_key();

  std::ofstream(path) << "garbled";
  ASSERT_EQ(RocksStore::SetDataAside(data_), absl::OkStatus());
  EXPECT_THAT(AllRows(*RocksStore::Open(data_, With({key_})).value()), IsEmpty());
}

TEST_F(Encryption, APowerCutAtAnyStepOfARotationLosesNothing) {
  std::mutex mu;
  std::mt19937_64 random = SeededRandom();
  // Each with the keys that the operator's file then had.
  std::vector<std::pair<FragileDisk::Image, Keys>> cuts;
  Keys in_file;
  const std::shared_ptr<FragileDisk> disk =
      std::make_shared<FragileDisk>([&](const std::string& /*path*/) {
        const std::lock_guard lock(mu);
        for (int i = 0; i < 3 && !in_file.empty(); ++i) {
          cuts.emplace_back(disk->TornImage(random), in_file);
        }
        return FragileDisk::Outcome::kSynced;
      });
  KeyFile file({key_});
  RocksOptions options = TinyOptions(disk);
  options.keys = file.source();
  auto store = RocksStore::Open(data_, options).value();
  WriteMarkers(*store, 10);
  const Rows rows = AllRows(*store);
  for (const Keys& keys : {Keys{other_, key_}, Keys{other_}}) {
    {
      const std::lock_guard lock(mu);
      in_file = keys;
    }
    file.Set(keys);
    ASSERT_TRUE(net::Eventually(
        [&] { return store->encryption().keys == encryption::FingerprintsOf(keys); }));
  }
  store.reset();
  EXPECT_FALSE(RocksStore::Open(data_, With({key_})).ok());

  EXPECT_GE(cuts.size(), 12);
  for (const auto& [image, keys] : cuts) {
    FragileDisk::Restore(image, data_, data_);
    EXPECT_EQ(ReadExactly(data_, rows, With(keys)), absl::OkStatus());
  }
}

TEST_F(Encryption, ARotationCanBeUndoneAndAStrangersFileIsIgnored) {
  RocksStore::Open(data_, With({key_})).value().reset();
  RocksStore::Open(data_, With({other_, key_})).value().reset();
  KeyFile file({key_});
  RocksOptions options = TinyOptions();
  options.keys = file.source();
  const auto store = RocksStore::Open(data_, options).value();
  file.Set({other_});
  const int reads = file.reads();
  ASSERT_TRUE(net::Eventually([&] { return file.reads() >= reads + 2; }));
  EXPECT_THAT(store->encryption().keys, testing::ElementsAre(key_.fingerprint()));
}

TEST_F(Encryption, DamageToAnyFileGivesExactRowsOrIsReported) {
  History history(data_, {key_});
  history.Write(300);
  const LeftFolder left = history.LeftWithLogs(2);
  history.Close();
  std::mt19937_64 random = SeededRandom();
  int reported = 0;
  for (const char* kind : {".sst", ".log", "MANIFEST", "CURRENT"}) {
    std::vector<std::string> paths = left.Named(kind);
    // A running compaction's output is empty until it is synced, and has no byte to damage.
    std::erase_if(paths, [&](const std::string& each) { return left.files.at(each).empty(); });
    const std::string& path = paths.back();
    const size_t size = left.files.at(path).size();
    // The magic, the nonce, a log's first record, and the rest.
    for (const size_t at : {size_t{9}, size_t{20}, 4100 % size, random() % size, size - 1}) {
      for (const bool cut : {false, true}) {
        FragileDisk::Image files = left.files;
        files[path][at] ^= 4;
        if (cut) files[path].resize(at);
        FragileDisk::Restore(files, data_, data_);
        const absl::Status status = ReadExactly(data_, left.rows, With({key_}));
        EXPECT_TRUE(status.ok() || absl::IsDataLoss(status)) << path << " at " << at << status;
        reported += status.ok() ? 0 : 1;
      }
    }
  }
  EXPECT_GE(reported, 15);
}

TEST_F(Encryption, NoTwoFilesShareAKeyStreamAndNoneIsWrittenTwice) {
  const auto env = Wrapped();
  const std::string path = folder_ / "1.sst";
  std::set<std::string> blocks;
  for (int life = 0; life < 2; ++life) {
    ASSERT_TRUE(rocksdb::WriteStringToFile(env.get(), std::string(1600, 'x'), path).ok());
    const std::string stored = ReadWholeFile(path);
    for (size_t at = 48; at < stored.size(); at += 16) blocks.insert(stored.substr(at, 16));
  }
  EXPECT_EQ(blocks.size(), 200);

  std::unique_ptr<rocksdb::WritableFile> file;
  ASSERT_TRUE(env->ReopenWritableFile(path, &file, {}).ok());
  EXPECT_TRUE(file->Truncate(7).ok());
  EXPECT_TRUE(file->Append("y").IsNotSupported());
  std::string left;
  EXPECT_TRUE(rocksdb::ReadFileToString(env.get(), path, &left).ok());
  EXPECT_EQ(left, "xxxxxxx");
}

// With a key stream, the two writes would differ in just the bit in which their contents do.
TEST_F(Encryption, ALogsBlockThatIsWrittenAgainShowsNoDifferenceOfContents) {
  const std::string path = folder_ / "1.log";
  std::unique_ptr<rocksdb::WritableFile> file;
  const auto env = Wrapped();
  ASSERT_TRUE(env->NewWritableFile(path, &file, {}).ok());
  std::string bytes = std::string(20, 'x') + std::string(3 * 4096 - 20, '\0');
  ASSERT_TRUE(file->PositionedAppend(bytes, 0).ok());
  const std::string before = ReadWholeFile(path).substr(4096);
  bytes[20] = 1;
  ASSERT_TRUE(file->PositionedAppend(bytes, 0).ok());
  const std::string after = ReadWholeFile(path).substr(4096);

  EXPECT_EQ(before.substr(0, 16), after.substr(0, 16));
  EXPECT_NE(before.substr(21, 11), after.substr(21, 11));
  EXPECT_LT(after.find_last_not_of('\0'), 4096);
  std::string read;
  EXPECT_TRUE(rocksdb::ReadFileToString(env.get(), path, &read).ok());
  EXPECT_EQ(read, bytes);
}

TEST_F(Encryption, AnEndThatWasNeverWrittenReadsAsZeros) {
  const auto env = Wrapped();
  const std::string path = folder_ / "MANIFEST-1";
  do {
    ASSERT_TRUE(rocksdb::WriteStringToFile(env.get(), "edit", path).ok());
  } while (ReadWholeFile(path).back() == '\0');
  std::filesystem::resize_file(path, std::filesystem::file_size(path) + 100);
  std::string read;
  EXPECT_TRUE(rocksdb::ReadFileToString(env.get(), path, &read).ok());
  EXPECT_EQ(read, "edit" + std::string(100, '\0'));
}

TEST_F(Encryption, ACounterCipherReadsFromAnyOffset) {
  const encryption::CounterCipher cipher(key_);
  const std::string text(5000, 't');
  std::string stored = text;
  cipher.Apply(0, text, stored.data());
  for (size_t at = 0; at < text.size(); at += 7) {
    std::string piece = stored.substr(at, 41);
    cipher.Apply(at, piece, piece.data());
    ASSERT_EQ(piece, text.substr(at, 41));
  }
}

}  // namespace
}  // namespace roundel::store
