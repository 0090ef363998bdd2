// The proof that a start loses no write. Private to this folder.
//
// RocksDB replays whichever logs it finds, on top of whatever part of the MANIFEST it can read, and
// then deletes them. So we read both first.
#pragma once

#include <absl/status/statusor.h>
#include <rocksdb/wal_filter.h>

#include <cstddef>
#include <cstdint>
#include <string>

namespace rocksdb {
class Env;
}

namespace roundel::store {

// The writes that a start must take from the logs. As RocksDB's filter, it lets just those pass.
class Replay final : public rocksdb::WalFilter {
 public:
  // Fails with DataLoss unless the table files and the logs in RocksDB's `folder` together hold
  // every write up to `synced`, with no gap. It changes nothing.
  static absl::StatusOr<Replay> Prove(rocksdb::Env& env, const std::string& folder, size_t families,
                                      uint64_t synced);
  // Of a database that has yet to take a write.
  Replay() = default;

  // Whether RocksDB has come to the end.
  absl::Status CheckFinished() const;

  const char* Name() const override { return "Replay"; }
  WalProcessingOption LogRecordFound(unsigned long long log_number, const std::string& file,
                                     const rocksdb::WriteBatch& batch,
                                     rocksdb::WriteBatch* replacement, bool* replaced) override;

 private:
  Replay(uint64_t begin, uint64_t end) : next_(begin), end_(end) {}

  // Sequence numbers.
  uint64_t next_ = 0;
  uint64_t end_ = 0;
};

// Whether RocksDB's `folder`, which may be missing, has a table file or a log that is not empty.
absl::StatusOr<bool> HoldsWrites(const std::string& folder);

}  // namespace roundel::store
