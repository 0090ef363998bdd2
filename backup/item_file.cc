#include "backup/item_file.h"

#include <absl/functional/function_ref.h>
#include <absl/strings/escaping.h>
#include <fcntl.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/util/delimited_message_util.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "base/check.h"
#include "base/status.h"

namespace roundel::backup {
namespace {

namespace pbio = google::protobuf::io;

constexpr int kBackupBlockBytes = 256 << 10;
// The API sends numbers with all their zeros, so an item can be some 45 times its size.
constexpr uint32_t kLargestItemMessageBytes = 32 << 20;

absl::Status BackupIoError(std::string_view verb, const std::filesystem::path& path, int error) {
  return absl::FailedPreconditionError(
      fmt::format("cannot {} {}: {}", verb, path.string(), std::generic_category().message(error)));
}

absl::StatusOr<int> OpenBackupFile(const std::filesystem::path& path) {
  // A named pipe must not make this wait.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return BackupIoError("read", path, errno);
  if (std::error_code error; std::filesystem::is_regular_file(path, error)) return file;
  close(file);
  return Invalid("{} is not a regular file", path.string());
}

absl::StatusOr<int> CreateBackupFile(const std::filesystem::path& path) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) return BackupIoError("create", path, errno);
  return file;
}

absl::Status FlushToDisk(pbio::FileOutputStream& out, int file, const std::filesystem::path& path) {
  if (!out.Flush()) return BackupIoError("write", path, out.GetErrno());
  return fsync(file) == 0 ? absl::OkStatus() : BackupIoError("write", path, errno);
}

absl::Status ForEachBlockOf(const std::filesystem::path& path,
                            absl::FunctionRef<absl::Status(std::string_view)> visit) {
  ASSIGN_OR_RETURN(const int file, OpenBackupFile(path));
  pbio::FileInputStream in(file, kBackupBlockBytes);
  in.SetCloseOnDelete(true);
  const void* block = nullptr;
  for (int size = 0; in.Next(&block, &size);) {
    RETURN_IF_ERROR(visit({static_cast<const char*>(block), static_cast<size_t>(size)}));
  }
  return in.GetErrno() == 0 ? absl::OkStatus() : BackupIoError("read", path, in.GetErrno());
}

pbio::GzipOutputStream::Options QuickCompression() {
  pbio::GzipOutputStream::Options options;
  options.compression_level = 1;
  return options;
}

}  // namespace

absl::StatusOr<std::string> Sha256OfFile(const std::filesystem::path& path) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  CHECK(EVP_DigestInit(hash.get(), EVP_sha256()) == 1, "OpenSSL has SHA-256");
  RETURN_IF_ERROR(ForEachBlockOf(path, [&](std::string_view block) {
    EVP_DigestUpdate(hash.get(), block.data(), block.size());
    return absl::OkStatus();
  }));
  std::array<unsigned char, 32> digest{};
  EVP_DigestFinal(hash.get(), digest.data(), nullptr);
  return absl::BytesToHexString(std::string(digest.begin(), digest.end()));
}

absl::StatusOr<std::string> ReadWholeFile(const std::filesystem::path& path, size_t most_bytes) {
  std::string content;
  RETURN_IF_ERROR(ForEachBlockOf(path, [&](std::string_view block) {
    content += block;
    if (content.size() <= most_bytes) return absl::OkStatus();
    return Invalid("{} is larger than {} bytes", path.string(), most_bytes);
  }));
  return content;
}

absl::Status WriteWholeFile(const std::filesystem::path& path, std::string_view content) {
  ASSIGN_OR_RETURN(const int file, CreateBackupFile(path));
  pbio::FileOutputStream out(file);
  out.SetCloseOnDelete(true);
  pbio::CodedOutputStream(&out).WriteRaw(content.data(), static_cast<int>(content.size()));
  return FlushToDisk(out, file, path);
}

absl::Status SyncFolder(const std::filesystem::path& path) {
  const int folder = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const int error = folder >= 0 && fsync(folder) == 0 ? 0 : errno;
  if (folder >= 0) close(folder);
  return error == 0 ? absl::OkStatus() : BackupIoError("write", path, error);
}

struct ItemFileWriter::Streams {
  Streams(std::filesystem::path name, int descriptor) : path(std::move(name)), file(descriptor) {
    out.SetCloseOnDelete(true);
  }

  std::filesystem::path path;
  int file;
  pbio::FileOutputStream out{file, kBackupBlockBytes};
  pbio::GzipOutputStream gzip{&out, QuickCompression()};
};

ItemFileWriter::ItemFileWriter(std::unique_ptr<Streams> streams) : streams_(std::move(streams)) {}
ItemFileWriter::ItemFileWriter(ItemFileWriter&& other) noexcept = default;
ItemFileWriter::~ItemFileWriter() = default;

absl::StatusOr<ItemFileWriter> ItemFileWriter::Create(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const int file, CreateBackupFile(path));
  return ItemFileWriter(std::make_unique<Streams>(path, file));
}

absl::Status ItemFileWriter::Add(const v1::Item& item) {
  const bool written =
      google::protobuf::util::SerializeDelimitedToZeroCopyStream(item, &streams_->gzip);
  if (written && streams_->out.GetErrno() == 0) return absl::OkStatus();
  return BackupIoError("write", streams_->path, streams_->out.GetErrno());
}

absl::Status ItemFileWriter::Finish() {
  auto& [path, file, out, gzip] = *streams_;
  if (!gzip.Close()) return BackupIoError("write", path, out.GetErrno());
  return FlushToDisk(out, file, path);
}

struct ItemFileReader::Streams {
  Streams(std::filesystem::path name, int file)
      : path(std::move(name)), in(file, kBackupBlockBytes) {
    in.SetCloseOnDelete(true);
  }

  std::filesystem::path path;
  pbio::FileInputStream in;
  pbio::GzipInputStream gzip{&in, pbio::GzipInputStream::GZIP};
};

ItemFileReader::ItemFileReader(std::unique_ptr<Streams> streams) : streams_(std::move(streams)) {}
ItemFileReader::ItemFileReader(ItemFileReader&& other) noexcept = default;
ItemFileReader::~ItemFileReader() = default;

absl::StatusOr<ItemFileReader> ItemFileReader::Open(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const int file, OpenBackupFile(path));
  return ItemFileReader(std::make_unique<Streams>(path, file));
}

absl::StatusOr<bool> ItemFileReader::Next(v1::Item& item) {
  auto& [path, in, gzip] = *streams_;
  pbio::CodedInputStream coded(&gzip);
  uint32_t size = 0;
  std::string message;
  if (coded.ReadVarint32(&size) && size <= kLargestItemMessageBytes &&
      coded.ReadString(&message, static_cast<int>(size)) && item.ParseFromString(message)) {
    return true;
  }
  if (in.GetErrno() != 0) return BackupIoError("read", path, in.GetErrno());
  if (coded.CurrentPosition() == 0 && gzip.ZlibErrorMessage() == nullptr) return false;
  return absl::DataLossError(fmt::format("{} holds something other than items", path.string()));
}

}  // namespace roundel::backup
