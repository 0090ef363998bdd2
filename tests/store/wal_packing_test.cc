#include "node/store/wal_packing.h"

#include <gmock/gmock.h>

#include "tests/store/damage.h"

namespace roundel::store {
namespace {

std::string RandomBytes(std::mt19937_64& random, size_t size) {
  std::string bytes;
  while (bytes.size() < size) AppendFixed64(bytes, random());
  bytes.resize(size);
  return bytes;
}

std::string Unpacked(std::string_view steps) {
  WalUnpacker unpacker;
  ByteReader reader(steps);
  std::string bytes;
  for (std::string_view next; !(next = unpacker.Unpack(reader)).empty();) bytes += next;
  return bytes;
}

TEST(WalPacking, GivesBackAnyBytesOfEachFile) {
  std::mt19937_64 random = SeededRandom();
  for (const size_t window : {size_t{100}, size_t{5000}, size_t{300'000}, kMaxPackingWindow}) {
    WalPacker packer(window);
    std::string all = "x";
    // The second file repeats the first, and is long enough for the unpacker to forget its start.
    for (const size_t size : {window / 3, (2 * window) + 1'000'000}) {
      packer.Restart();
      const size_t begin = all.size();
      std::string steps;
      for (size_t packed = begin; all.size() < begin + size;) {
        const size_t length = random() % (size_t{2} << (random() % 19));
        const size_t reach = std::min(all.size(), random() % 2 == 0 ? 4000 : 2 * window);
        const uint64_t kind = random() % 4;
        if (kind == 0) all += RandomBytes(random, length);
        if (kind == 1) all += all.substr(all.size() - 1 - (random() % reach), length);
        const std::string period = kind == 2 ? RandomBytes(random, 1 + (random() % 40)) : "";
        for (size_t i = 0; kind == 2 && i < length; i += period.size()) all += period;
        if (kind != 3 && all.size() < begin + size) continue;
        steps += packer.Pack(std::string_view(all).substr(std::exchange(packed, all.size())));
      }
      EXPECT_TRUE(Unpacked(steps + std::string(10, '\0') + "after the end") == all.substr(begin));
    }
  }
}

TEST(WalPacking, HoldsAValueOnceThoughOthersComeBeforeItsRepeat) {
  std::mt19937_64 random = SeededRandom();
  for (const size_t size : {size_t{300}, size_t{1000}, size_t{100'000}}) {
    WalPacker packer(kMaxPackingWindow);
    std::vector<std::string> values;
    size_t written = 0;
    for (size_t i = 0; i < 130; ++i) {
      if (i < 100) written += packer.Pack(values.emplace_back(RandomBytes(random, size))).size();
      if (i >= 30) written += packer.Pack("another key" + values[i - 30]).size();
    }
    EXPECT_LT(written, 100 * (size + (size / 20) + 60)) << size;
  }
}

TEST(WalPacking, FindsShortRepeatsAgainAfterLongOnes) {
  std::mt19937_64 random = SeededRandom();
  WalPacker packer(kMaxPackingWindow);
  // Of four megabytes of values that each come twice.
  const auto share_written = [&](size_t size) {
    size_t given = 0;
    size_t written = 0;
    for (; given < 4'000'000; given += 2 * size) {
      const std::string value = RandomBytes(random, size);
      written += packer.Pack(value).size();
      written += packer.Pack(value).size();
    }
    return static_cast<double>(written) / static_cast<double>(given);
  };
  EXPECT_LT(share_written(1100), 0.53);
  share_written(250);
  EXPECT_LT(share_written(250), 0.56);
}

TEST(WalPacking, AnImpossibleStepIsTheEnd) {
  const auto step = [](std::string_view bytes, uint64_t copied, uint64_t distance) {
    std::string text;
    AppendSized(text, bytes);
    AppendVarint(text, copied);
    AppendVarint(text, distance);
    return text;
  };
  const std::string good = step("abc", 7, 2);
  EXPECT_EQ(Unpacked(good), "abcbcbcbcb");
  for (const std::string& bad : {step("d", 1, 0), step("d", 1, 12), step("d", kMaxStepPart + 1, 1),
                                 good.substr(0, good.size() - 1)}) {
    EXPECT_EQ(Unpacked(good + bad), "abcbcbcbcb");
  }
}

// Release 0.1.0 must be able to replay a folder of format 1.
TEST(WalPacking, BeginsWithFormatTwoAndHalvesAReplicasLog) {
  std::mt19937_64 random = SeededRandom();
  for (const uint32_t format : {1, 2}) {
    const TestFolder folder;
    const auto disk = std::make_shared<FragileDisk>();
    OpenSmall(folder / "data", disk).value()->RaiseFormat(format);
    const auto store = OpenSmall(folder / "data", disk).value();
    for (uint64_t n = 0; n < 100; ++n) {
      const std::string value = RandomBytes(random, 1000);
      for (const char* keyspace : {"l", "i"}) {
        Put(*store, Numbered(keyspace, n), value);
        AwaitSync(*store);
      }
    }
    const LeftFolder left{disk->SyncedImage()};
    const std::string& log = left.files.at(left.Named(".log").back());
    EXPECT_EQ(log.starts_with(kPackedWalMagic), format == 2);
    EXPECT_NEAR(log.find_last_not_of('\0'), format == 2 ? 110'000 : 205'000, 6000);
    FragileDisk::Restore(left.files, folder / "data", folder / "after");
    EXPECT_EQ(ReadExactly(folder / "after", AllRows(*store)), absl::OkStatus());
  }
}

}  // namespace
}  // namespace roundel::store
