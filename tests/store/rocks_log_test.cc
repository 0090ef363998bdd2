#include "node/store/rocks_log.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <string>

namespace roundel::store {
namespace {

std::string LoggedByRocks(rocksdb::InfoLogLevel level, const std::string& line, int times = 1) {
  const std::shared_ptr<rocksdb::Logger> log = MakeRocksLog();
  testing::internal::CaptureStderr();
  for (int i = 0; i < times; ++i) rocksdb::Log(level, log, "%s", line.c_str());
  return testing::internal::GetCapturedStderr();
}

TEST(RocksLog, KeepsOnlyWarningsAndErrors) {
  EXPECT_THAT(LoggedByRocks(rocksdb::WARN_LEVEL, "can't keep up, rate 16777216\n"),
              testing::EndsWith(" warning: RocksDB: can't keep up, rate 16777216\n"));
  EXPECT_THAT(LoggedByRocks(rocksdb::FATAL_LEVEL, "bad"),
              testing::HasSubstr("error: RocksDB: bad"));
  EXPECT_EQ(LoggedByRocks(rocksdb::INFO_LEVEL, "flushed"), "");
  EXPECT_EQ(LoggedByRocks(rocksdb::HEADER_LEVEL, "options"), "");
}

TEST(RocksLog, CutsALineWhereAKeyBegins) {
  const std::string key = "\x05\x01\x02\x03\x04\x05\x06\x07\x08secret";
  for (const std::string& shown :
       {key, rocksdb::Slice(key).ToString(/*hex=*/true), std::string("'secret' seq:7, type:1")}) {
    EXPECT_THAT(LoggedByRocks(rocksdb::ERROR_LEVEL, "out of order: " + shown + " and more"),
                testing::EndsWith("RocksDB: out of order: [cut: it may hold a key]\n"));
  }
}

TEST(RocksLog, CannotFloodTheLog) {
  const std::string logged = LoggedByRocks(rocksdb::WARN_LEVEL, "stalling", 1000);
  EXPECT_EQ(std::ranges::count(logged, '\n'), 21);
  EXPECT_THAT(logged, testing::HasSubstr("more is left out"));
}

}  // namespace
}  // namespace roundel::store
