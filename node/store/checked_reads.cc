#include "node/store/checked_reads.h"

#include <rocksdb/file_system.h>
#include <rocksdb/table.h>
#include <rocksdb/version.h>

#include <utility>

#include "base/bytes.h"
#include "node/store/fast_crc.h"
#include "node/store/little_endian.h"
#include "node/store/rocks_status.h"

namespace roundel::store {
namespace {

// A block ends in a byte for its compression, and the checksum of all before.
constexpr size_t kTrailerBytes = 5;
// The kind of checksum, the places of two blocks, padding, the format's version and a magic number.
constexpr size_t kFooterBytes = 53;
constexpr uint64_t kTableMagic = 0x88e241b785f4cff7;
// From version 6 on, this stands where the places did.
constexpr uint32_t kLaterFooterMagic = 0x007a003e;

bool HasGoodChecksum(std::string_view block) {
  if (block.size() < kTrailerBytes) return false;
  const size_t covered = block.size() - sizeof(uint32_t);
  return StoredCrc(block.substr(0, covered)) == LoadLittle<uint32_t>(block, covered);
}

// A footer has no checksum, and RocksDB allocates whatever size it finds there.
absl::Status CheckFooter(std::string_view footer, uint64_t offset, const std::string& name) {
  const auto version = LoadLittle<uint32_t>(footer, kFooterBytes - 12);
  const bool is_table = LoadLittle<uint64_t>(footer, kFooterBytes - 8) == kTableMagic;
  if (is_table && version > kTableFormatVersion &&
      LoadLittle<uint32_t>(footer, 1) == kLaterFooterMagic) {
    return Unsupported(fmt::format("{} is a table of version {}", name, version));
  }
  ByteReader reader(footer);
  const uint8_t checksum = reader.Byte();
  const auto names_a_block = [&] {
    const uint64_t begin = reader.Varint();
    const uint64_t size = reader.Varint();
    return begin < offset && size > 0 && size < offset - begin;
  };
  if (is_table && names_a_block() && names_a_block() && version == kTableFormatVersion) {
    if (checksum == rocksdb::kCRC32c) return absl::OkStatus();
    // RocksDB's default, which no one flipped bit makes of ours.
    if (checksum == rocksdb::kXXH3) return Unsupported(name + " has another kind of checksum");
  }
  return Damaged("the footer of " + name + " is garbled");
}

class CheckedTable final : public rocksdb::FSRandomAccessFileOwnerWrapper {
 public:
  CheckedTable(std::unique_ptr<rocksdb::FSRandomAccessFile> file, std::string name, uint64_t size,
               const FaultHandler& on_fault)
      : FSRandomAccessFileOwnerWrapper(std::move(file)),
        name_(std::move(name)),
        size_(size),
        on_fault_(on_fault) {}

  rocksdb::IOStatus Read(uint64_t offset, size_t size, const rocksdb::IOOptions& options,
                         rocksdb::Slice* bytes, char* scratch,
                         rocksdb::IODebugContext* debug) const override {
    absl::Status fault = FromRead(target()->Read(offset, size, options, bytes, scratch, debug));
    if (fault.ok()) fault = Check(offset, size, bytes->ToStringView());
    if (fault.ok()) [[likely]] {
      return rocksdb::IOStatus::OK();
    }
    on_fault_(fault);
    *bytes = {};
    return rocksdb::IOStatus::IOError(MessageOf(fault));
  }

  // If this were to fail, RocksDB would read ahead by itself.
  rocksdb::IOStatus Prefetch(uint64_t offset, size_t size, const rocksdb::IOOptions& options,
                             rocksdb::IODebugContext* debug) override {
    target()->Prefetch(offset, size, options, debug).PermitUncheckedError();
    return rocksdb::IOStatus::OK();
  }

 private:
  absl::Status Check(uint64_t offset, size_t size, std::string_view bytes) const {
    if (bytes.size() != size) return Damaged(name_ + " is cut short");
    if (size == kFooterBytes && offset + size == size_) return CheckFooter(bytes, offset, name_);
    if (HasGoodChecksum(bytes)) return absl::OkStatus();
    return Damaged(fmt::format("a checksum fails in {} at byte {}", name_, offset));
  }

  std::string name_;
  uint64_t size_;
  const FaultHandler& on_fault_;
};

// RocksDB reads its other files in this way, and only when it starts.
class CheckedStream final : public rocksdb::FSSequentialFileOwnerWrapper {
 public:
  CheckedStream(std::unique_ptr<rocksdb::FSSequentialFile> file, const FaultHandler& on_fault)
      : FSSequentialFileOwnerWrapper(std::move(file)), on_fault_(on_fault) {}

  rocksdb::IOStatus Read(size_t size, const rocksdb::IOOptions& options, rocksdb::Slice* bytes,
                         char* scratch, rocksdb::IODebugContext* debug) override {
    rocksdb::IOStatus status = target()->Read(size, options, bytes, scratch, debug);
    if (!status.ok()) on_fault_(FromRead(status));
    return status;
  }

 private:
  const FaultHandler& on_fault_;
};

class CheckingFileSystem final : public rocksdb::FileSystemWrapper {
 public:
  CheckingFileSystem(const std::shared_ptr<rocksdb::FileSystem>& files, FaultHandler on_fault)
      : FileSystemWrapper(files), on_fault_(std::move(on_fault)) {}

  const char* Name() const override { return "CheckReads"; }

  rocksdb::IOStatus NewSequentialFile(const std::string& name, const rocksdb::FileOptions& options,
                                      std::unique_ptr<rocksdb::FSSequentialFile>* file,
                                      rocksdb::IODebugContext* debug) override {
    rocksdb::IOStatus status = target()->NewSequentialFile(name, options, file, debug);
    if (status.ok()) {
      *file = std::make_unique<CheckedStream>(std::move(*file), on_fault_);
    } else if (!status.IsPathNotFound()) {  // It can do without some.
      on_fault_(FromRead(status));
    }
    return status;
  }

  rocksdb::IOStatus NewRandomAccessFile(const std::string& name,
                                        const rocksdb::FileOptions& options,
                                        std::unique_ptr<rocksdb::FSRandomAccessFile>* file,
                                        rocksdb::IODebugContext* debug) override {
    rocksdb::IOStatus status = target()->NewRandomAccessFile(name, options, file, debug);
    if (!name.ends_with(".sst")) return status;
    uint64_t size = 0;
    if (status.ok()) status = target()->GetFileSize(name, options.io_options, &size, debug);
    if (status.ok()) {
      *file = std::make_unique<CheckedTable>(std::move(*file), name, size, on_fault_);
    } else {
      on_fault_(FromRead(status));
    }
    return status;
  }

 private:
  FaultHandler on_fault_;
};

class CheckingTableFactory final : public rocksdb::TableFactory {
 public:
  CheckingTableFactory(std::shared_ptr<rocksdb::TableFactory> tables, FaultHandler on_fault)
      : tables_(std::move(tables)), on_fault_(std::move(on_fault)) {}

  using TableFactory::NewTableReader;
  rocksdb::Status NewTableReader(const rocksdb::ReadOptions& read_options,
                                 const rocksdb::TableReaderOptions& options,
                                 std::unique_ptr<rocksdb::RandomAccessFileReader>&& file,
                                 uint64_t size, std::unique_ptr<rocksdb::TableReader>* reader,
                                 bool prefetch) const override {
    rocksdb::Status status =
        tables_->NewTableReader(read_options, options, std::move(file), size, reader, prefetch);
    if (!status.ok()) on_fault_(FromRocks(status));
    return status;
  }

  rocksdb::TableBuilder* NewTableBuilder(const rocksdb::TableBuilderOptions& options,
                                         rocksdb::WritableFileWriter* file) const override {
    return tables_->NewTableBuilder(options, file);
  }
  bool IsDeleteRangeSupported() const override { return tables_->IsDeleteRangeSupported(); }
  const char* Name() const override { return tables_->Name(); }
  // Through this RocksDB finds the tables' options and their cache.
  const rocksdb::Customizable* Inner() const override { return tables_.get(); }
#if ROCKSDB_MAJOR * 100 + ROCKSDB_MINOR >= 908
  std::unique_ptr<rocksdb::TableFactory> Clone() const override {
    return std::make_unique<CheckingTableFactory>(tables_->Clone(), on_fault_);
  }
#endif

 private:
  std::shared_ptr<rocksdb::TableFactory> tables_;
  FaultHandler on_fault_;
};

}  // namespace

std::shared_ptr<rocksdb::FileSystem> CheckReads(const std::shared_ptr<rocksdb::FileSystem>& files,
                                                FaultHandler on_fault) {
  return std::make_shared<CheckingFileSystem>(files, std::move(on_fault));
}

std::shared_ptr<rocksdb::TableFactory> CheckTableOpens(
    std::shared_ptr<rocksdb::TableFactory> tables, FaultHandler on_fault) {
  return std::make_shared<CheckingTableFactory>(std::move(tables), std::move(on_fault));
}

}  // namespace roundel::store
