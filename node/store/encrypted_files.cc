#include "node/store/encrypted_files.h"

#include <rocksdb/file_system.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>

#include "encryption/cipher.h"
#include "node/store/rocks_status.h"
#include "node/store/wal.h"

namespace roundel::store {
namespace {

using encryption::CounterCipher;
using encryption::XtsCipher;
using rocksdb::IOStatus;
using Options = const rocksdb::IOOptions&;
using Debug = rocksdb::IODebugContext*;

// No log, MANIFEST or table can begin like these.
constexpr std::string_view kCounterMagic = "roundel aes-ctr\n";
constexpr std::string_view kXtsMagic = "roundel aes-xts\n";
constexpr size_t kHeaderBytes = kCounterMagic.size() + encryption::kNonceBytes;
constexpr size_t kSectorBytes = 512;
static_assert(XtsCipher::kUnitBytes == kWalBlockBytes);

struct FileHeader {
  static FileHeader New(std::string_view magic) {
    return {std::string(magic) + encryption::RandomNonce()};
  }

  bool is_xts() const { return bytes.starts_with(kXtsMagic); }
  // A log's is padded, to keep its writes aligned.
  size_t size() const { return is_xts() ? kWalBlockBytes : kHeaderBytes; }
  encryption::Key KeyFrom(const encryption::Key& data_key) const {
    return data_key.Derive("file", bytes);
  }

  std::string bytes;
};

IOStatus ReadHeader(rocksdb::FileSystem& files, const std::string& path,
                    std::optional<FileHeader>& header) {
  std::unique_ptr<rocksdb::FSSequentialFile> file;
  IOStatus status = files.NewSequentialFile(path, {}, &file, nullptr);
  std::array<char, kHeaderBytes> scratch{};
  rocksdb::Slice start;
  if (status.ok()) status = file->Read(scratch.size(), {}, &start, scratch.data(), nullptr);
  const std::string_view bytes = start.ToStringView();
  if (status.ok() && bytes.size() == kHeaderBytes &&
      (bytes.starts_with(kCounterMagic) || bytes.starts_with(kXtsMagic))) {
    header = FileHeader{std::string(bytes)};
  }
  return status;
}

bool IsBlank(std::string_view bytes) {
  static constexpr std::array<char, kWalBlockBytes> kZeros{};
  return bytes == std::string_view(kZeros.data(), bytes.size());
}

// Passes on what needs no cipher. RocksDB reopens a file only to cut it short.
class FileAfterHeader : public rocksdb::FSWritableFile {
 public:
  FileAfterHeader(std::unique_ptr<rocksdb::FSWritableFile> file, size_t header_bytes)
      : file_(std::move(file)), header_bytes_(header_bytes) {}

  using FSWritableFile::Append;
  IOStatus Append(const rocksdb::Slice& /*bytes*/, Options /*options*/, Debug /*debug*/) override {
    return IOStatus::NotSupported("appending could use a key stream twice");
  }
  IOStatus Truncate(uint64_t size, Options options, Debug debug) override {
    return file_->Truncate(header_bytes_ + size, options, debug);
  }
  IOStatus RangeSync(uint64_t offset, uint64_t size, Options options, Debug debug) override {
    return file_->RangeSync(header_bytes_ + offset, size, options, debug);
  }
  IOStatus Flush(Options options, Debug debug) override { return file_->Flush(options, debug); }
  IOStatus Sync(Options options, Debug debug) override { return file_->Sync(options, debug); }
  IOStatus Fsync(Options options, Debug debug) override { return file_->Fsync(options, debug); }
  IOStatus Close(Options options, Debug debug) override { return file_->Close(options, debug); }
  uint64_t GetFileSize(Options options, Debug debug) override {
    return std::max<uint64_t>(file_->GetFileSize(options, debug), header_bytes_) - header_bytes_;
  }
  size_t GetRequiredBufferAlignment() const override { return file_->GetRequiredBufferAlignment(); }

 protected:
  rocksdb::FSWritableFile& file() { return *file_; }

 private:
  std::unique_ptr<rocksdb::FSWritableFile> file_;
  size_t header_bytes_;
};

class EncryptingAppender final : public FileAfterHeader {
 public:
  // The header has been written.
  EncryptingAppender(std::unique_ptr<rocksdb::FSWritableFile> file, const encryption::Key& key)
      : FileAfterHeader(std::move(file), kHeaderBytes), cipher_(key) {}

  using FileAfterHeader::Append;
  IOStatus Append(const rocksdb::Slice& bytes, Options options, Debug debug) override {
    if (buffer_.size() < bytes.size()) buffer_.resize(bytes.size());
    cipher_.Apply(offset_, bytes.ToStringView(), buffer_.data());
    offset_ += bytes.size();  // Even if the write fails, since a part may have been written.
    return file().Append({buffer_.data(), bytes.size()}, options, debug);
  }

 private:
  CounterCipher cipher_;
  uint64_t offset_ = 0;
  std::string buffer_;
};

// The header leaves with the first blocks, so starting a log costs no write of its own.
class EncryptingLog final : public FileAfterHeader {
 public:
  EncryptingLog(std::unique_ptr<rocksdb::FSWritableFile> file, const FileHeader& header,
                const encryption::Key& key)
      : FileAfterHeader(std::move(file), header.size()),
        cipher_(key, XtsCipher::Direction::kEncrypt),
        unwritten_header_(header.bytes) {
    unwritten_header_.resize(header.size());
  }

  using FileAfterHeader::PositionedAppend;
  IOStatus PositionedAppend(const rocksdb::Slice& slice, uint64_t offset, Options options,
                            Debug debug) override {
    const std::string header = std::exchange(unwritten_header_, {});
    const size_t size = header.size() + slice.size();
    if (buffer_.size() < size) buffer_.resize(size);
    char* const out = std::ranges::copy(header, buffer_.data()).out;

    // The zeros that are written in advance stay zeros, which halves the work.
    std::string_view bytes = slice.ToStringView();
    while (!bytes.empty() && IsBlank(bytes.substr(bytes.size() - kWalBlockBytes))) {
      bytes.remove_suffix(kWalBlockBytes);
    }
    cipher_.Apply(offset, bytes, out);
    std::memset(out + bytes.size(), 0, slice.size() - bytes.size());
    return file().PositionedAppend({buffer_.data(), size}, kWalBlockBytes + offset - header.size(),
                                   options, debug);
  }

 private:
  XtsCipher cipher_;
  std::string unwritten_header_;
  WalBlocks buffer_;
};

class DecryptingTable final : public rocksdb::FSRandomAccessFile {
 public:
  DecryptingTable(std::unique_ptr<rocksdb::FSRandomAccessFile> file, const encryption::Key& key)
      : file_(std::move(file)), cipher_(key) {}

  IOStatus Read(uint64_t offset, size_t size, Options options, rocksdb::Slice* bytes, char* scratch,
                Debug debug) const override {
    IOStatus status = file_->Read(kHeaderBytes + offset, size, options, bytes, scratch, debug);
    if (!status.ok()) return status;
    cipher_.Apply(offset, bytes->ToStringView(), scratch);
    *bytes = {scratch, bytes->size()};
    return status;
  }
  IOStatus Prefetch(uint64_t offset, size_t size, Options options, Debug debug) override {
    return file_->Prefetch(kHeaderBytes + offset, size, options, debug);
  }
  void Hint(AccessPattern pattern) override { file_->Hint(pattern); }

 private:
  std::unique_ptr<rocksdb::FSRandomAccessFile> file_;
  CounterCipher cipher_;
};

// What was never written is zeros on the disk, and is given as zeros, since that is how the readers
// of logs and MANIFESTs tell an end from a flaw. No cipher makes so many by chance.
class DecryptingStream final : public rocksdb::FSSequentialFile {
 public:
  // The header has been skipped.
  DecryptingStream(std::unique_ptr<rocksdb::FSSequentialFile> file, const FileHeader& header,
                   const encryption::Key& key)
      : file_(std::move(file)), counter_(key) {
    if (header.is_xts()) xts_.emplace(key, XtsCipher::Direction::kDecrypt);
  }

  IOStatus Read(size_t size, Options options, rocksdb::Slice* bytes, char* scratch,
                Debug debug) override {
    size_t filled = 0;
    while (filled < size) {
      if (unread_.empty()) {
        if (IOStatus status = ReadChunk(options, debug); !status.ok()) return status;
        if (unread_.empty()) break;
      }
      const size_t count = unread_.copy(scratch + filled, size - filled);
      unread_.remove_prefix(count);
      filled += count;
    }
    *bytes = {scratch, filled};
    return IOStatus::OK();
  }
  IOStatus Skip(uint64_t /*count*/) override {
    return IOStatus::NotSupported("skipping in an encrypted file");
  }

 private:
  static constexpr size_t kChunkBytes = 32 << 10;

  IOStatus ReadChunk(Options options, Debug debug) {
    rocksdb::Slice stored;
    IOStatus status = file_->Read(kChunkBytes, options, &stored, stored_.data(), debug);
    if (!status.ok()) return status;
    const size_t size =
        xts_ ? DecryptBlocks(stored.ToStringView()) : DecryptBytes(stored.ToStringView());
    unread_ = {plain_.data(), size};
    offset_ += kChunkBytes;
    return status;
  }

  // A power cut may have left out any sector, and the end of a block of AES.
  size_t DecryptBlocks(std::string_view stored) {
    stored.remove_suffix(stored.size() % encryption::kAesBlockBytes);
    xts_->Apply(offset_, stored, plain_.data());
    for (size_t at = 0; at < stored.size(); at += kSectorBytes) {
      const std::string_view sector = stored.substr(at, kSectorBytes);
      if (IsBlank(sector)) sector.copy(&plain_[at], sector.size());
    }
    return stored.size();
  }

  // Some file systems make a file longer before they write its new end.
  size_t DecryptBytes(std::string_view stored) {
    counter_.Apply(offset_, stored, plain_.data());
    const size_t written = stored.find_last_not_of('\0') + 1;
    const std::string_view zeros = stored.substr(written);
    if (zeros.size() >= encryption::kAesBlockBytes) zeros.copy(&plain_[written], zeros.size());
    return stored.size();
  }

  std::unique_ptr<rocksdb::FSSequentialFile> file_;
  CounterCipher counter_;
  std::optional<XtsCipher> xts_;
  uint64_t offset_ = 0;  // Of the next chunk.
  std::array<char, kChunkBytes> stored_{};
  std::array<char, kChunkBytes> plain_{};
  std::string_view unread_;
};

class EncryptingFileSystem final : public rocksdb::FileSystemWrapper {
 public:
  using FileOptions = const rocksdb::FileOptions&;

  EncryptingFileSystem(const std::shared_ptr<rocksdb::FileSystem>& files,
                       const encryption::Key& data_key)
      : FileSystemWrapper(files), data_key_(data_key) {}

  const char* Name() const override { return "EncryptFiles"; }

  IOStatus NewWritableFile(const std::string& name, FileOptions options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file, Debug debug) override {
    IOStatus status = target()->NewWritableFile(name, options, file, debug);
    if (!status.ok()) return status;
    const FileHeader header = FileHeader::New(name.ends_with(".log") ? kXtsMagic : kCounterMagic);
    if (header.is_xts()) {
      *file = std::make_unique<EncryptingLog>(std::move(*file), header, header.KeyFrom(data_key_));
      return status;
    }
    status = (*file)->Append(header.bytes, options.io_options, debug);
    *file = std::make_unique<EncryptingAppender>(std::move(*file), header.KeyFrom(data_key_));
    return status;
  }

  IOStatus ReopenWritableFile(const std::string& name, FileOptions options,
                              std::unique_ptr<rocksdb::FSWritableFile>* file,
                              Debug debug) override {
    std::optional<FileHeader> header;
    IOStatus status = ReadHeader(*target(), name, header);
    if (status.ok()) status = target()->ReopenWritableFile(name, options, file, debug);
    if (!status.ok()) return status;
    *file = std::make_unique<FileAfterHeader>(std::move(*file), header ? header->size() : 0);
    return status;
  }

  IOStatus NewSequentialFile(const std::string& name, FileOptions options,
                             std::unique_ptr<rocksdb::FSSequentialFile>* file,
                             Debug debug) override {
    std::optional<FileHeader> header;
    IOStatus status = ReadHeader(*target(), name, header);
    if (status.ok()) status = target()->NewSequentialFile(name, options, file, debug);
    if (!status.ok() || !header) return status;
    status = (*file)->Skip(header->size());
    *file =
        std::make_unique<DecryptingStream>(std::move(*file), *header, header->KeyFrom(data_key_));
    return status;
  }

  IOStatus NewRandomAccessFile(const std::string& name, FileOptions options,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* file,
                               Debug debug) override {
    std::optional<FileHeader> header;
    IOStatus status = ReadHeader(*target(), name, header);
    if (status.ok()) status = target()->NewRandomAccessFile(name, options, file, debug);
    if (!status.ok() || !header) return status;
    *file = std::make_unique<DecryptingTable>(std::move(*file), header->KeyFrom(data_key_));
    return status;
  }

  IOStatus GetFileSize(const std::string& name, Options options, uint64_t* size,
                       Debug debug) override {
    IOStatus status = target()->GetFileSize(name, options, size, debug);
    // LOCK is among these, and closing it would release the lock.
    if (!status.ok() || *size < kHeaderBytes) return status;
    std::optional<FileHeader> header;
    status = ReadHeader(*target(), name, header);
    if (header) *size -= std::min<uint64_t>(*size, header->size());
    return status;
  }

  IOStatus GetChildrenFileAttributes(const std::string& folder, Options options,
                                     std::vector<rocksdb::FileAttributes>* files,
                                     Debug debug) override {
    // NOLINTNEXTLINE(bugprone-parent-virtual-call): this one asks GetFileSize.
    return FileSystem::GetChildrenFileAttributes(folder, options, files, debug);
  }

  // With our options RocksDB uses neither. If it began to, they must not write plain bytes.
  IOStatus ReuseWritableFile(const std::string& /*name*/, const std::string& /*old_name*/,
                             FileOptions /*options*/,
                             std::unique_ptr<rocksdb::FSWritableFile>* /*file*/,
                             Debug /*debug*/) override {
    return IOStatus::NotSupported("reusing an encrypted file");
  }
  IOStatus NewRandomRWFile(const std::string& /*name*/, FileOptions /*options*/,
                           std::unique_ptr<rocksdb::FSRandomRWFile>* /*file*/,
                           Debug /*debug*/) override {
    return IOStatus::NotSupported("overwriting an encrypted file");
  }

 private:
  const encryption::Key data_key_;
};

}  // namespace

std::shared_ptr<rocksdb::FileSystem> EncryptFiles(const std::shared_ptr<rocksdb::FileSystem>& files,
                                                  const encryption::Key& data_key) {
  return std::make_shared<EncryptingFileSystem>(files, data_key);
}

absl::StatusOr<bool> IsEncrypted(rocksdb::FileSystem& files, const std::string& path) {
  std::optional<FileHeader> header;
  RETURN_IF_ERROR(FromRead(ReadHeader(files, path, header)));
  return header.has_value();
}

}  // namespace roundel::store
