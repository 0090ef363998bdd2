#include "node/store/wal.h"

#include <rocksdb/file_system.h>

#include <algorithm>
#include <boost/align/align_up.hpp>
#include <mutex>
#include <utility>

#include "node/store/log_format.h"
#include "node/store/rocks_status.h"

namespace roundel::store {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

// A sync that makes a file longer must write its metadata too, and takes twice as long. So a small
// one writes this many zeros after its bytes, for the next to overwrite. Reusing old log files
// gains 5% at most.
constexpr size_t kZerosAhead = 512 << 10;
constexpr size_t kSmallSyncBytes = kZerosAhead / 4;

// One thread may append while another syncs. What is still held at Close was never promised.
class BufferedLogFile final : public rocksdb::FSWritableFile {
 public:
  explicit BufferedLogFile(std::unique_ptr<rocksdb::FSWritableFile> file)
      : file_(std::move(file)) {}

  using FSWritableFile::Append;
  IOStatus Append(const rocksdb::Slice& bytes, const IOOptions& /*options*/,
                  IODebugContext* /*debug*/) override {
    const std::lock_guard lock(mu_);
    held_.append(bytes.data(), bytes.size());
    appended_bytes_ += bytes.size();
    has_news_ = true;
    return IOStatus::OK();
  }

  IOStatus Flush(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return IOStatus::OK();
  }

  IOStatus Sync(const IOOptions& options, IODebugContext* debug) override {
    if (!TakeHeld()) return IOStatus::OK();
    const size_t whole_blocks = leaving_.size() / kWalBlockBytes * kWalBlockBytes;
    // Fewer zeros at the end than make a header would be read as a header that was cut short.
    size_t size =
        boost::alignment::align_up(leaving_.size() + kFragmentHeaderBytes, kWalBlockBytes);
    if (offset_ + size > file_bytes_ && size < kSmallSyncBytes) size += kZerosAhead;
    leaving_.resize(size);
    // Whoever finds nothing left to write takes it for synced, so a failure cannot be returned.
    Require(file_->PositionedAppend({leaving_.data(), size}, offset_, options, debug),
            "writing to");
    Require(file_->Sync(options, debug), "syncing");
    file_bytes_ = std::max(file_bytes_, offset_ + size);
    offset_ += whole_blocks;
    return IOStatus::OK();
  }

  IOStatus Close(const IOOptions& options, IODebugContext* debug) override {
    return file_->Close(options, debug);
  }

  uint64_t GetFileSize(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    const std::lock_guard lock(mu_);
    return appended_bytes_;
  }

  bool IsSyncThreadSafe() const override { return true; }

 private:
  // A block that is not full stays held as well, to be written again.
  bool TakeHeld() {
    const std::lock_guard lock(mu_);
    if (!std::exchange(has_news_, false)) return false;
    leaving_.swap(held_);
    held_.assign(leaving_, leaving_.size() / kWalBlockBytes * kWalBlockBytes);
    return true;
  }

  std::unique_ptr<rocksdb::FSWritableFile> file_;
  WalBlocks leaving_;
  uint64_t offset_ = 0;  // Where `leaving_` goes.
  uint64_t file_bytes_ = 0;

  std::mutex mu_;
  WalBlocks held_;               // Guarded by mu_.
  uint64_t appended_bytes_ = 0;  // Guarded by mu_.
  bool has_news_ = false;        // Guarded by mu_.
};

class HoldingFileSystem final : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  const char* Name() const override { return "HoldWalUntilSync"; }

  IOStatus NewWritableFile(const std::string& name, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                           IODebugContext* debug) override {
    if (!name.ends_with(".log")) return target()->NewWritableFile(name, options, file, debug);
    // A log is read only after a crash, so it goes round the page cache where a file system can.
    rocksdb::FileOptions direct = options;
    direct.use_direct_writes = true;
    IOStatus status = target()->NewWritableFile(name, direct, file, debug);
    if (!status.ok() || (*file)->GetRequiredBufferAlignment() > kWalBlockBytes) {
      status = target()->NewWritableFile(name, options, file, debug);
    }
    if (status.ok()) *file = std::make_unique<BufferedLogFile>(std::move(*file));
    return status;
  }
};

}  // namespace

std::shared_ptr<rocksdb::FileSystem> HoldWalUntilSync(
    const std::shared_ptr<rocksdb::FileSystem>& files) {
  return std::make_shared<HoldingFileSystem>(files);
}

}  // namespace roundel::store
