#include "backup/record_file.h"

#include <google/protobuf/io/coded_stream.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/check.h"
#include "base/progress.h"
#include "base/status.h"
#include "net/http/sha256.h"

namespace roundel::backup {
namespace {

namespace pbio = google::protobuf::io;

constexpr size_t kRecordBlockBytes = 1 << 20;
constexpr size_t kLongestVarint = 5;
// The API sends numbers with all their zeros, so an item can be some 45 times its size.
constexpr uint32_t kLargestRecordBytes = 32 << 20;

// Passes what it reads to a tally.
class TalliedReader : public transfer::ObjectReader {
 public:
  TalliedReader(std::unique_ptr<transfer::ObjectReader> object, ObjectTally& tally)
      : object_(std::move(object)), tally_(tally) {}

  absl::StatusOr<size_t> Read(std::span<char> into) override {
    ASSIGN_OR_RETURN(const size_t count, object_->Read(into));
    tally_.Add({into.data(), count});
    return count;
  }
  absl::Status Rewind() override {
    tally_ = ObjectTally();
    return object_->Rewind();
  }
  uint64_t size() const override { return object_->size(); }

 private:
  const std::unique_ptr<transfer::ObjectReader> object_;
  ObjectTally& tally_;
};

// The tally is of what is stored, so that a manifest's checksums can be checked without the key.
std::unique_ptr<transfer::ObjectReader> PackedBytesOf(
    std::unique_ptr<transfer::ObjectReader> object, const std::string& name,
    const std::optional<encryption::Key>& key, ObjectTally& tally) {
  object = std::make_unique<TalliedReader>(std::move(object), tally);
  return key ? Unsealed(std::move(object), *key, name) : std::move(object);
}

}  // namespace

ObjectTally::ObjectTally() : hash_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  CHECK(EVP_DigestInit(hash_.get(), EVP_sha256()) == 1, "OpenSSL has SHA-256");
}

void ObjectTally::Add(std::string_view bytes) {
  EVP_DigestUpdate(hash_.get(), bytes.data(), bytes.size());
  bytes_ += bytes.size();
}

v1::BackupObject ObjectTally::Finish() {
  net::http::Digest digest{};
  EVP_DigestFinal(hash_.get(), digest.bytes.data(), nullptr);
  v1::BackupObject object;
  object.set_size_bytes(bytes_);
  object.set_sha256(std::string(digest.hex().view()));
  object.set_records(records);
  return object;
}

RecordWriter::RecordWriter(std::unique_ptr<transfer::ObjectWriter> object, const std::string& name,
                           const std::optional<encryption::Key>& key)
    : object_(std::move(object)) {
  if (key) sealer_.emplace(*key, name);
}

absl::Status RecordWriter::Add(const google::protobuf::MessageLite& record) {
  // Only before a record, so that the last block is empty only if the object is.
  if (pending_.size() >= kRecordBlockBytes) RETURN_IF_ERROR(Flush(/*last=*/false));
  std::array<uint8_t, kLongestVarint> size{};
  uint8_t* end = pbio::CodedOutputStream::WriteVarint32ToArray(record.ByteSizeLong(), size.data());
  pending_.append(size.data(), end);
  CHECK(record.AppendToString(&pending_), "a record is far below 2 GB");
  ++tally_.records;
  return absl::OkStatus();
}

absl::Status RecordWriter::Flush(bool last) {
  std::string stored = transfer::Gzipped(std::exchange(pending_, {}));
  if (sealer_) stored = sealer_->Add(stored);
  if (sealer_ && last) stored += sealer_->Finish();
  tally_.Add(stored);
  return object_->Write(stored);
}

absl::StatusOr<v1::BackupObject> RecordWriter::Finish() {
  RETURN_IF_ERROR(Flush(/*last=*/true));
  return tally_.Finish();
}

absl::StatusOr<std::unique_ptr<RecordReader>> RecordReader::Open(
    transfer::Storage& destination, const std::string& name, bool changes,
    const std::optional<encryption::Key>& key) {
  ASSIGN_OR_RETURN(std::unique_ptr<transfer::ObjectReader> object, destination.Open(name));
  return std::make_unique<RecordReader>(std::move(object), name, destination.Locate(name), changes,
                                        key);
}

RecordReader::RecordReader(std::unique_ptr<transfer::ObjectReader> object, const std::string& name,
                           std::string location, bool changes,
                           const std::optional<encryption::Key>& key)
    : location_(std::move(location)),
      changes_(changes),
      inflated_(PackedBytesOf(std::move(object), name, key, tally_)) {}

absl::Status RecordReader::Damage() const {
  return absl::DataLossError(
      fmt::format("{} holds something other than {}", location_, changes_ ? "changes" : "items"));
}

absl::StatusOr<bool> RecordReader::Buffer(size_t bytes) {
  if (buffer_.size() - next_ >= bytes) return true;
  buffer_.erase(0, std::exchange(next_, 0));
  const size_t kept = buffer_.size();
  buffer_.resize(std::max(bytes, kRecordBlockBytes));
  const absl::StatusOr<size_t> count = inflated_.Read(std::span(buffer_).subspan(kept));
  buffer_.resize(kept + count.value_or(0));
  // Storage gives other codes, and names the object itself.
  if (absl::IsInvalidArgument(count.status())) {
    return absl::DataLossError(fmt::format("{}: {}", location_, MessageOf(count.status())));
  }
  RETURN_IF_ERROR(count.status());
  return buffer_.size() >= bytes;
}

absl::StatusOr<bool> RecordReader::Next(v1::WriteRequest& write) {
  RETURN_IF_ERROR(Buffer(kLongestVarint).status());
  if (next_ == buffer_.size()) return false;
  uint32_t size = 0;
  {
    pbio::CodedInputStream start(
        reinterpret_cast<const uint8_t*>(&buffer_[next_]),
        static_cast<int>(std::min(buffer_.size() - next_, kLongestVarint)));
    if (!start.ReadVarint32(&size) || size > kLargestRecordBytes) return Damage();
    next_ += start.CurrentPosition();
  }
  ASSIGN_OR_RETURN(const bool whole, Buffer(size));
  google::protobuf::MessageLite* record = &write;
  if (!changes_) record = write.mutable_put_item();
  if (!whole || !record->ParseFromArray(buffer_.data() + next_, static_cast<int>(size)) ||
      write.change_case() == v1::WriteRequest::CHANGE_NOT_SET) {
    return Damage();
  }
  next_ += size;
  ++tally_.records;
  return true;
}

absl::Status RecordReader::CheckAgainst(const v1::BackupObject& listed) {
  const v1::BackupObject found = Finish();
  if (found.sha256() != listed.sha256()) {
    return absl::DataLossError(fmt::format("{} does not match its checksum", location_));
  }
  if (found.records() == listed.records()) return absl::OkStatus();
  return absl::DataLossError(fmt::format("{} does not have the {} that the manifest lists",
                                         location_,
                                         Counted(listed.records(), changes_ ? "change" : "item")));
}

}  // namespace roundel::backup
