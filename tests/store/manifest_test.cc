// A MANIFEST stays one that RocksDB 7.8 reads.
#include "node/store/manifest.h"

#include <gmock/gmock.h>
#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include "node/store/fast_crc.h"
#include "node/store/little_endian.h"
#include "node/store/log_format.h"
#include "tests/store/support.h"

namespace roundel::store {
namespace {

// It adds a file whose least key has this type.
std::string EditWithBound(char type, size_t key_bytes) {
  std::string edit = "\x67\x01\x02\x03";
  AppendSized(edit, std::string(key_bytes, 'a') + type + "seventh");
  AppendSized(edit, std::string(key_bytes, 'z') + '\x01' + "seventh");
  return edit + "\x04\x05\x01";
}

void AppendFramed(std::string& file, std::string_view record) {
  constexpr size_t kBlock = 32 << 10;
  for (bool first = true; !record.empty(); first = false) {
    while (kBlock - file.size() % kBlock < kFragmentHeaderBytes) file += '\0';
    const size_t size =
        std::min(record.size(), kBlock - file.size() % kBlock - kFragmentHeaderBytes);
    const bool last = size == record.size();
    const std::string covered =
        "\3\4\2\1"[2 * int{first} + int{last}] + std::string(record, 0, size);
    std::string header(6, '\0');
    StoreLittle(StoredCrc(covered), header, 0);
    StoreLittle(static_cast<uint16_t>(size), header, 4);
    file += header + covered;
    record.remove_prefix(size);
  }
}

TEST(Manifest, TheForeignTypeOfABoundIsChangedWhereverItsRecordLies) {
  const TestFolder folder;
  const std::string path = folder / "MANIFEST-000001";
  std::unique_ptr<rocksdb::FSWritableFile> file;
  ASSERT_TRUE(KeepManifestPortable(rocksdb::FileSystem::Default())
                  ->NewWritableFile(path, {}, &file, nullptr)
                  .ok());
  std::string framed;
  std::vector<std::string> expected;
  // The first leaves too little of its block for a header, and the third spans three blocks.
  for (const size_t key_bytes : {16'365, 10, 40'000, 10}) {
    const size_t written = framed.size();
    AppendFramed(framed, EditWithBound(0x1a, key_bytes));
    expected.push_back(EditWithBound(0x0f, key_bytes));
    ASSERT_TRUE(file->Append(framed.substr(written), {}, nullptr).ok());
    if (key_bytes > 10) {
      ASSERT_TRUE(file->Sync({}, nullptr).ok());
    }
  }
  ASSERT_TRUE(file->Sync({}, nullptr).ok());

  std::vector<std::string> records;
  const auto end = ReadRecords(*rocksdb::Env::Default(), path, [&](std::string_view record) {
    records.emplace_back(record);
    return absl::OkStatus();
  });
  EXPECT_EQ(end.value(), LogEnd::kUnwritten);
  EXPECT_TRUE(records == expected);
}

}  // namespace
}  // namespace roundel::store
