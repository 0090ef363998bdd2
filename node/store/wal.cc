#include "node/store/wal.h"

#include <rocksdb/file_system.h>

#include <algorithm>
#include <array>
#include <boost/align/align_up.hpp>
#include <mutex>
#include <utility>

#include "node/store/log_format.h"
#include "node/store/rocks_status.h"
#include "node/store/wal_packing.h"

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

// The packer that a folder's logs share, since only the newest is written to.
class SharedPacker {
 public:
  explicit SharedPacker(size_t window) : packer_(window) {}

  void Pack(const std::string& log, std::string_view bytes, WalBlocks& out) {
    const std::lock_guard lock(mu_);
    if (log_ != log) packer_.Restart();
    log_ = log;
    out += packer_.Pack(bytes);
  }

 private:
  std::mutex mu_;
  WalPacker packer_;  // Guarded by mu_.
  std::string log_;   // Guarded by mu_.
};

// One thread may append while another syncs. What is still held at Close was never promised.
class BufferedLogFile final : public rocksdb::FSWritableFile {
 public:
  // Without a packer, the log is plain.
  BufferedLogFile(std::unique_ptr<rocksdb::FSWritableFile> file, std::string name,
                  std::shared_ptr<SharedPacker> packer)
      : file_(std::move(file)), name_(std::move(name)), packer_(std::move(packer)) {
    if (packer_) leaving_ = kPackedWalMagic;
  }

  using FSWritableFile::Append;
  IOStatus Append(const rocksdb::Slice& bytes, const IOOptions& /*options*/,
                  IODebugContext* /*debug*/) override {
    const std::lock_guard lock(mu_);
    held_.append(bytes.data(), bytes.size());
    appended_bytes_ += bytes.size();
    return IOStatus::OK();
  }

  IOStatus Flush(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return IOStatus::OK();
  }

  IOStatus Sync(const IOOptions& options, IODebugContext* debug) override {
    const std::string_view held = TakeHeld();
    if (held.empty()) return IOStatus::OK();
    if (packer_) {
      packer_->Pack(name_, held, leaving_);
    } else {
      leaving_ += held;
    }
    const size_t used = leaving_.size();
    // Fewer zeros at the end than make a header would be read as a header that was cut short.
    size_t size = boost::alignment::align_up(used + kFragmentHeaderBytes, kWalBlockBytes);
    if (offset_ + size > file_bytes_ && size < kSmallSyncBytes) size += kZerosAhead;
    leaving_.resize(size);
    // Whoever finds nothing left to write takes it for synced, so a failure cannot be returned.
    Require(file_->PositionedAppend({leaving_.data(), size}, offset_, options, debug),
            "writing to");
    Require(file_->Sync(options, debug), "syncing");
    file_bytes_ = std::max(file_bytes_, offset_ + size);
    // A block that is not full stays, to be written again.
    const size_t whole_blocks = used / kWalBlockBytes * kWalBlockBytes;
    leaving_.resize(used);
    leaving_.erase(0, whole_blocks);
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
  std::string_view TakeHeld() {
    taken_.clear();
    const std::lock_guard lock(mu_);
    taken_.swap(held_);
    return taken_;
  }

  std::unique_ptr<rocksdb::FSWritableFile> file_;
  const std::string name_;
  const std::shared_ptr<SharedPacker> packer_;
  std::string taken_;
  WalBlocks leaving_;
  uint64_t offset_ = 0;  // Where `leaving_` goes.
  uint64_t file_bytes_ = 0;

  std::mutex mu_;
  std::string held_;             // Guarded by mu_.
  uint64_t appended_bytes_ = 0;  // Guarded by mu_.
};

class UnpackingLogFile final : public rocksdb::FSSequentialFile {
 public:
  // The magic has been read.
  explicit UnpackingLogFile(std::unique_ptr<rocksdb::FSSequentialFile> file)
      : file_(std::move(file)) {}

  IOStatus Read(size_t size, const IOOptions& options, rocksdb::Slice* bytes, char* scratch,
                IODebugContext* debug) override {
    size_t filled = 0;
    while (filled < size && !ended_) {
      if (unread_.empty()) {
        if (IOStatus status = FetchStep(options, debug); !status.ok()) return status;
        unread_ = unpacker_.Unpack(steps_);
        ended_ = unread_.empty();
      }
      const size_t count = unread_.copy(scratch + filled, size - filled);
      unread_.remove_prefix(count);
      filled += count;
    }
    *bytes = {scratch, filled};
    return IOStatus::OK();
  }
  IOStatus Skip(uint64_t /*count*/) override {
    return IOStatus::NotSupported("skipping in a packed log");
  }

 private:
  // Sees that `steps_` has the whole of the next one, if the file has.
  IOStatus FetchStep(const IOOptions& options, IODebugContext* debug) {
    if (fetched_all_ || steps_.rest().size() >= kMaxStepBytes) return IOStatus::OK();
    std::string scratch(2 * kMaxStepBytes, '\0');
    rocksdb::Slice more;
    IOStatus status = file_->Read(scratch.size(), options, &more, scratch.data(), debug);
    if (!status.ok()) return status;
    fetched_all_ = more.size() < scratch.size();
    fetched_ = std::string(steps_.rest()).append(more.ToStringView());
    steps_ = ByteReader(fetched_);
    return status;
  }

  std::unique_ptr<rocksdb::FSSequentialFile> file_;
  std::string fetched_;
  bool fetched_all_ = false;
  ByteReader steps_{fetched_};
  WalUnpacker unpacker_;
  std::string_view unread_;
  bool ended_ = false;
};

class HoldingFileSystem final : public rocksdb::FileSystemWrapper {
 public:
  HoldingFileSystem(const std::shared_ptr<rocksdb::FileSystem>& files, WalPacking packing)
      : FileSystemWrapper(files),
        packs_(std::move(packing.allowed)),
        packer_(std::make_shared<SharedPacker>(packing.window)) {}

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
    if (!status.ok()) return status;
    *file = std::make_unique<BufferedLogFile>(std::move(*file), name, packs_() ? packer_ : nullptr);
    return status;
  }

  IOStatus NewSequentialFile(const std::string& name, const rocksdb::FileOptions& options,
                             std::unique_ptr<rocksdb::FSSequentialFile>* file,
                             IODebugContext* debug) override {
    IOStatus status = target()->NewSequentialFile(name, options, file, debug);
    if (!status.ok() || !name.ends_with(".log")) return status;
    std::array<char, kPackedWalMagic.size()> scratch{};
    rocksdb::Slice start;
    status = (*file)->Read(scratch.size(), options.io_options, &start, scratch.data(), debug);
    if (!status.ok()) return status;
    if (start != kPackedWalMagic) return target()->NewSequentialFile(name, options, file, debug);
    *file = std::make_unique<UnpackingLogFile>(std::move(*file));
    return status;
  }

 private:
  std::function<bool()> packs_;
  std::shared_ptr<SharedPacker> packer_;
};

}  // namespace

std::shared_ptr<rocksdb::FileSystem> HoldWalUntilSync(
    const std::shared_ptr<rocksdb::FileSystem>& files, WalPacking packing) {
  return std::make_shared<HoldingFileSystem>(files, std::move(packing));
}

}  // namespace roundel::store
