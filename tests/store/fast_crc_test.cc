#include "node/store/fast_crc.h"

#include "tests/store/support.h"

// RocksDB's own, with which files of earlier releases were written.
uint32_t ExtendInSoftware(uint32_t crc, const char* bytes,
                          size_t size) asm("__real__ZN7rocksdb6crc32c6ExtendEjPKcm");

namespace roundel::store {
namespace {

TEST(FastCrc, GivesTheStandardsCheckValue) { EXPECT_EQ(ExtendCrc(0, "123456789", 9), 0xe3069283); }

TEST(FastCrc, AgreesWithRocksDbAtEveryLengthAndAlignment) {
  std::mt19937_64 random = SeededRandom();
  std::string bytes(1 << 17, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  for (size_t size = 0; size < bytes.size() - 64; size += 1 + size / 1024 * 50) {
    const auto crc = static_cast<uint32_t>(random());
    const char* start = bytes.data() + random() % 64;
    ASSERT_EQ(ExtendCrc(crc, start, size), ExtendInSoftware(crc, start, size)) << size;
  }
}

}  // namespace
}  // namespace roundel::store
