#include "node/store/wal.h"

#include <endian.h>
#include <rocksdb/file_system.h>
#include <rocksdb/write_batch.h>

#include <cstring>
#include <mutex>
#include <utility>

#include "node/store/rocks_status.h"

namespace roundel::store {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

// One thread may append while another syncs. What is still held at Close was never promised.
class HeldFile final : public rocksdb::FSWritableFile {
 public:
  explicit HeldFile(std::unique_ptr<rocksdb::FSWritableFile> file) : file_(std::move(file)) {}

  using FSWritableFile::Append;
  IOStatus Append(const rocksdb::Slice& bytes, const IOOptions& /*options*/,
                  IODebugContext* /*debug*/) override {
    const std::lock_guard lock(mu_);
    held_.append(bytes.data(), bytes.size());
    return IOStatus::OK();
  }

  IOStatus Flush(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return IOStatus::OK();
  }

  IOStatus Sync(const IOOptions& options, IODebugContext* debug) override {
    leaving_.clear();
    {
      const std::lock_guard lock(mu_);
      leaving_.swap(held_);
    }
    if (leaving_.empty()) return IOStatus::OK();
    // Whoever finds nothing left to write takes it for synced, so a failure cannot be returned.
    Require(file_->Append(leaving_, options, debug), "writing to");
    Require(file_->Sync(options, debug), "syncing");
    return IOStatus::OK();
  }

  IOStatus Close(const IOOptions& options, IODebugContext* debug) override {
    return file_->Close(options, debug);
  }

  bool IsSyncThreadSafe() const override { return true; }

 private:
  std::unique_ptr<rocksdb::FSWritableFile> file_;
  std::string leaving_;
  std::mutex mu_;
  std::string held_;  // Guarded by mu_.
};

class HoldingFileSystem final : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  const char* Name() const override { return "HoldWalUntilSync"; }

  IOStatus NewWritableFile(const std::string& name, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                           IODebugContext* debug) override {
    IOStatus status = target()->NewWritableFile(name, options, file, debug);
    if (status.ok() && name.ends_with(".log")) *file = std::make_unique<HeldFile>(std::move(*file));
    return status;
  }
};

}  // namespace

std::shared_ptr<rocksdb::FileSystem> HoldWalUntilSync(
    const std::shared_ptr<rocksdb::FileSystem>& files) {
  return std::make_shared<HoldingFileSystem>(files);
}

StopAtGap::WalProcessingOption StopAtGap::LogRecordFound(unsigned long long /*log_number*/,
                                                         const std::string& /*file*/,
                                                         const rocksdb::WriteBatch& batch,
                                                         rocksdb::WriteBatch* /*replacement*/,
                                                         bool* /*replaced*/) {
  // A batch begins with the sequence number of its first change.
  uint64_t first = 0;
  std::memcpy(&first, batch.Data().data(), sizeof first);
  first = le64toh(first);
  if (expected_ && first != *expected_) {
    stopped_after_ = *expected_ - 1;
    return WalProcessingOption::kStopReplay;
  }
  expected_ = first + batch.Count();
  return WalProcessingOption::kContinueProcessing;
}

}  // namespace roundel::store
