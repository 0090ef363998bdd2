#include "node/store/manifest.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "node/store/log_format.h"
#include "node/store/rocks_status.h"

namespace roundel::store {
namespace {

// The fields that RocksDB writes with our options. Each follows its tag.
enum Tag : uint16_t {
  kComparatorTag = 1,
  kLogNumberTag = 2,
  kNextFileTag = 3,
  kLastSequenceTag = 4,
  kCompactCursorTag = 5,
  kDeletedFileTag = 6,
  kPreviousLogTag = 9,
  kOldestKeptLogTag = 10,
  kNewFileTag = 103,
  kFamilyTag = 200,
  kAddFamilyTag = 201,
  kMaxFamilyTag = 203,
  // A field with this bit is sized, and may be skipped.
  kOptionalTagBit = 1 << 13,
};
// A new file has fields of its own, all sized.
constexpr uint64_t kEndOfFileFields = 1;
constexpr uint64_t kRequiredFileFieldBit = 1 << 6;

struct Edit {
  uint64_t family = 0;
  // The family's writes in earlier logs are all flushed.
  uint64_t log_number = 0;
  // So are all families', even those that have had nothing to flush.
  uint64_t oldest_kept_log = 0;
  uint64_t last_sequence = 0;
  // False for those at the start of a file, which only together give the state.
  bool is_change = false;
  // The least and the greatest key of each new file.
  std::vector<std::string_view> bounds;
};

void ReadNewFile(ByteReader& reader, Edit& edit) {
  for (int field = 0; field < 3; ++field) reader.Varint();  // Its level, number and size.
  for (int field = 0; field < 2; ++field) edit.bounds.push_back(reader.Sized());
  for (int field = 0; field < 2; ++field) reader.Varint();  // The bounds of its sequence numbers.
  for (uint64_t tag = reader.Varint(); reader.ok() && tag != kEndOfFileFields;
       tag = reader.Varint()) {
    if ((tag & kRequiredFileFieldBit) != 0) reader.Fail();
    reader.Sized();
  }
}

// Its checksum was good, so what cannot be parsed is of a later RocksDB.
absl::StatusOr<Edit> ParseEdit(std::string_view record) {
  Edit edit;
  for (ByteReader reader(record); !reader.at_end();) {
    const uint64_t tag = reader.Varint();
    switch (tag) {
      case kFamilyTag:
        edit.family = reader.Varint();
        break;
      case kLogNumberTag:
        edit.log_number = reader.Varint();
        break;
      case kOldestKeptLogTag:
        edit.oldest_kept_log = reader.Varint();
        break;
      case kLastSequenceTag:
        edit.last_sequence = reader.Varint();
        break;
      case kNextFileTag:
        edit.is_change = true;
        reader.Varint();
        break;
      case kNewFileTag:
        ReadNewFile(reader, edit);
        break;
      case kDeletedFileTag:
        reader.Varint();
        [[fallthrough]];
      case kPreviousLogTag:
      case kMaxFamilyTag:
        reader.Varint();
        break;
      case kCompactCursorTag:
        reader.Varint();
        [[fallthrough]];
      case kComparatorTag:
      case kAddFamilyTag:
        reader.Sized();
        break;
      default:
        if ((tag & kOptionalTagBit) == 0) reader.Fail();
        reader.Sized();
    }
    if (!reader.ok()) return Unsupported(fmt::format("field {} of its MANIFEST", tag));
  }
  return edit;
}

absl::StatusOr<std::string> CurrentManifestName(rocksdb::Env& env, const std::string& folder) {
  std::string text;
  RETURN_IF_ERROR(FromRead(rocksdb::ReadFileToString(&env, folder + "/CURRENT", &text)));
  absl::string_view number = text;
  if (!absl::ConsumePrefix(&number, "MANIFEST-") || !absl::ConsumeSuffix(&number, "\n") ||
      !std::ranges::all_of(number, absl::ascii_isdigit)) {
    return Damaged("its CURRENT file is garbled");
  }
  text.pop_back();
  return text;
}

// A key ends in its type and seven bytes of sequence number. With those equal, a higher type sorts
// first, and the foreign one is only meant to do that. So does the highest that we write.
void MakeBoundsPortable(std::string& record) {
  constexpr char kRangeDeletionType = 0x0f;
  const absl::StatusOr<Edit> edit = ParseEdit(record);
  Require(edit.status(), "writing to");
  for (const std::string_view key : edit->bounds) {
    char& type = record[key.data() - record.data() + key.size() - sizeof(uint64_t)];
    type = std::min(type, kRangeDeletionType);
  }
}

// Holds its bytes until they are synced, as only then they are sure to end with a whole record.
class PortableManifest final : public rocksdb::FSWritableFile {
 public:
  using Options = const rocksdb::IOOptions&;
  using Debug = rocksdb::IODebugContext*;

  explicit PortableManifest(std::unique_ptr<rocksdb::FSWritableFile> file)
      : file_(std::move(file)) {}

  using FSWritableFile::Append;
  rocksdb::IOStatus Append(const rocksdb::Slice& bytes, Options /*options*/,
                           Debug /*debug*/) override {
    held_ += bytes.ToStringView();
    return rocksdb::IOStatus::OK();
  }
  rocksdb::IOStatus Flush(Options /*options*/, Debug /*debug*/) override {
    return rocksdb::IOStatus::OK();
  }
  rocksdb::IOStatus Sync(Options options, Debug debug) override {
    std::string bytes = std::exchange(held_, {});
    ChangeRecords(bytes, offset_, MakeBoundsPortable);
    offset_ += bytes.size();
    const rocksdb::IOStatus status = file_->Append(bytes, options, debug);
    return status.ok() ? file_->Sync(options, debug) : status;
  }
  rocksdb::IOStatus Close(Options options, Debug debug) override {
    return file_->Close(options, debug);
  }
  uint64_t GetFileSize(Options /*options*/, Debug /*debug*/) override {
    return offset_ + held_.size();
  }

 private:
  std::unique_ptr<rocksdb::FSWritableFile> file_;
  std::string held_;
  uint64_t offset_ = 0;  // Where `held_` goes.
};

class PortableFileSystem final : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  const char* Name() const override { return "KeepManifestPortable"; }

  rocksdb::IOStatus NewWritableFile(const std::string& name, const rocksdb::FileOptions& options,
                                    std::unique_ptr<rocksdb::FSWritableFile>* file,
                                    rocksdb::IODebugContext* debug) override {
    rocksdb::IOStatus status = target()->NewWritableFile(name, options, file, debug);
    if (status.ok() && name.substr(name.rfind('/') + 1).starts_with("MANIFEST-")) {
      *file = std::make_unique<PortableManifest>(std::move(*file));
    }
    return status;
  }
};

}  // namespace

std::shared_ptr<rocksdb::FileSystem> KeepManifestPortable(
    const std::shared_ptr<rocksdb::FileSystem>& files) {
  return std::make_shared<PortableFileSystem>(files);
}

absl::StatusOr<Manifest> ReadManifest(rocksdb::Env& env, const std::string& folder) {
  Manifest manifest;
  std::map<uint64_t, uint64_t> log_of_family;
  bool has_change = false;
  const auto apply = [&](std::string_view record) -> absl::Status {
    ASSIGN_OR_RETURN(const Edit edit, ParseEdit(record));
    log_of_family[edit.family] = std::max(log_of_family[edit.family], edit.log_number);
    manifest.first_log = std::max(manifest.first_log, edit.oldest_kept_log);
    manifest.last_flushed = std::max(manifest.last_flushed, edit.last_sequence);
    if (!edit.is_change) return absl::OkStatus();
    has_change = true;
    const auto [least, most] = std::ranges::minmax(std::views::values(log_of_family));
    manifest.first_log = std::max(manifest.first_log, least);
    // The families are flushed up to one and the same log.
    if (most <= manifest.first_log) manifest.all_flushed = manifest.last_flushed;
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const std::string name, CurrentManifestName(env, folder));
  ASSIGN_OR_RETURN(const LogEnd end, ReadRecords(env, folder + "/" + name, apply));
  if (end == LogEnd::kGarbled || !has_change) return Damaged("its " + name + " is garbled");
  manifest.families = log_of_family.size();
  return manifest;
}

}  // namespace roundel::store
