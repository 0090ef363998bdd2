// Which folders RocksStore takes, and what it says of the others.
#include <gmock/gmock.h>

#include <fstream>

#include "base/status.h"
#include "tests/store/support.h"

namespace roundel::store {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFormat2 = "roundel data format 2\ncrc32c 84e195c0\n";

class FolderTest : public testing::Test {
 protected:
  void WriteFile(const std::string& name, const std::string& text) {
    fs::create_directories(data_);
    std::ofstream(fs::path(data_) / name) << text;
  }

  static void ExpectRefusal(const std::string& path, const std::string& pattern) {
    const std::string message(MessageOf(OpenSmall(path).status()));
    EXPECT_THAT(message, testing::StartsWith("cannot use data folder " + path + ": "));
    EXPECT_THAT(message, testing::ContainsRegex(pattern));
    EXPECT_THAT(message, testing::Not(testing::HasSubstr("\n")));
  }

  TestFolder folder_;
  std::string data_ = folder_ / "data";
};

TEST_F(FolderTest, MakesAMissingFolderAndKeepsItsData) {
  Put(*OpenSmall(data_ + "/a/b/").value(), "na", "kept");
  EXPECT_EQ(OpenSmall(data_ + "/a/b").value()->Get("na"), "kept");
  std::string format;
  std::getline(std::ifstream(data_ + "/a/b/FORMAT"), format);
  EXPECT_EQ(format, "roundel data format 1");
}

TEST_F(FolderTest, TakesAFreshFileSystemAndAnInterruptedStart) {
  WriteFile("FORMAT.new", "roun");
  fs::create_directory(data_ + "/lost+found");
  EXPECT_EQ(OpenSmall(data_).status(), absl::OkStatus());
}

TEST_F(FolderTest, RefusesALockedFolderByAnyName) {
  const auto first = OpenSmall(data_).value();
  ExpectRefusal(data_, "locked .*; stop that one");
  ExpectRefusal(data_ + "/../data/", "locked .*; stop that one");
}

TEST_F(FolderTest, RefusesAForeignFolderAndLeavesItAlone) {
  for (const auto& [name, text, pattern] : std::vector<std::array<std::string, 3>>{
           {"notes.txt", "", "holds \"notes.txt\" .*; choose an empty folder"},
           {"FORMAT", "roundel data format 3\ncrc32c 97430db7\nmore",
            "has format 3.*; run a newer Roundel"},
           {"FORMAT", "roundel data format x\n", "not Roundel's; choose an empty folder"},
           {"SYNCED", "", "holds \"SYNCED\" .*; choose an empty folder"},
           {"FORMAT", "", "not Roundel's; choose an empty folder"},
       }) {
    fs::remove_all(data_);
    WriteFile(name, text);
    ExpectRefusal(data_, pattern);
    EXPECT_EQ(std::distance(fs::directory_iterator(data_), {}), 1);
  }
}

TEST_F(FolderTest, RefusesWhatIsNoFolder) {
  WriteFile("file", "");
  ExpectRefusal(data_ + "/file", "Not a directory; choose a folder");
  ExpectRefusal(data_ + "/file/below", "Not a directory; choose a folder");
  ExpectRefusal("", "give the path");
}

TEST_F(FolderTest, RefusesAFolderThatHasLostAPart) {
  for (const char* part : {"/rocksdb", "/rocksdb/CURRENT"}) {
    fs::remove_all(data_);
    Put(*OpenSmall(data_).value(), "na", "");
    fs::remove_all(data_ + part);
    ExpectRefusal(data_, "damaged .*; keep it until");
  }
  fs::remove(data_ + "/DAMAGED");
  WriteFile("SYNCED", "sixteen bad byte");
  ExpectRefusal(data_, "damaged .*SYNCED.*; keep it until");
}

TEST_F(FolderTest, RaisesItsFormatForGoodAndNeverLowersIt) {
  EXPECT_EQ(OpenSmall(data_).value()->format(), 1);
  OpenSmall(data_).value()->RaiseFormat(2);
  const auto store = OpenSmall(data_).value();
  store->RaiseFormat(1);
  EXPECT_EQ(store->format(), 2);
  std::string text;
  std::getline(std::ifstream(data_ + "/FORMAT"), text, '\0');
  EXPECT_EQ(text, kFormat2);
}

TEST_F(FolderTest, TakesAnyFlippedBitOfItsFormatForDamage) {
  Put(*OpenSmall(data_).value(), "na", "");
  for (const std::string format : {"roundel data format 1\n", kFormat2}) {
    for (size_t bit = 0; bit < 8 * format.size(); ++bit) {
      std::string flipped = format;
      flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ (1 << (bit % 8)));
      fs::remove(data_ + "/FORMAT");
      fs::remove(data_ + "/DAMAGED");
      WriteFile("FORMAT", flipped);
      EXPECT_TRUE(absl::IsDataLoss(OpenSmall(data_).status())) << flipped;
    }
  }
}

TEST_F(FolderTest, RefusesTooLittleMemory) {
  EXPECT_THAT(RocksStore::Open(data_, {.memory_bytes = kMinMemoryBytes - 1}).status().ToString(),
              testing::HasSubstr("at least 64 MiB"));
  EXPECT_FALSE(fs::exists(data_));
}

}  // namespace
}  // namespace roundel::store
